"""Fourier transforms and spectrograms, against eager."""

import pytest
import torch
from conftest import as_module, assert_close, refusal
from op_cases import assert_family_matches_eager
from torch import fft

import ingle

aten = torch.ops.aten


def hann(length):
    return torch.hann_window(length) + 0.1


CASES = [
    lambda x, z: (fft.fft(z), fft.ifft(x, 7, 0), fft.rfft(x, 3), fft.ihfft(x, norm="forward")),
    lambda z, n: (fft.irfft(z), fft.hfft(z, 5, norm="ortho"), fft.irfft(z, 1), fft.fft(n, 1)),
    lambda x, z: (fft.fft2(z), fft.ifft2(z), fft.rfft2(x), fft.irfft2(z), fft.hfft2(z)),
    lambda x, z: (fft.ihfft2(x), fft.fftn(z), fft.ifftn(z, [2]), fft.rfftn(x, [-1, 5], [1, 0])),
    lambda x, z: (fft.irfftn(z), fft.hfftn(z), fft.ihfftn(x)),
    # A prime radix, and three stages of which the last has a pass for its twiddle factors.
    lambda image: fft.irfft(fft.rfft(image.flatten(1), 170), 170),
    lambda long: fft.fft(long[:4096].sin() - 0.1),
    # A large prime. The first frequency of a real signal must not get the angle -pi.
    lambda long: [(z := fft.rfft(0.09 - long[:262])), z[[0, 131]].imag],
    lambda double: fft.irfft(fft.rfft(double, 12, 0), dim=0),
    lambda image: torch.stft(image.flatten(1), 16, 5, 11, hann(11), return_complex=True),
    lambda z: torch.stft(z, 3, 1, window=hann(3), center=False, normalized=True),
    lambda z: torch.istft(z, 4, 3, window=hann(4), length=14),
    lambda z: torch.istft(z, 3, 1, 2, hann(2), False, True, return_complex=True, length=4),
]

TEXTS = [
    lambda x, z: (aten._fft_c2c(z, [1], 1, False), aten._fft_r2c(x, [1], 2, False)),
    lambda z: aten._fft_c2r(z, [1], 0, 7),
    lambda x, row: aten.stft.center(x, 4, 2, None, row, True, "replicate", False, None, False),
]


@pytest.mark.filterwarnings("ignore:stft with return_complex", "ignore:The length of signal")
def test_cases():
    assert_family_matches_eager("Fourier", CASES, TEXTS)


class LogMel(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("window", torch.hann_window(64))
        self.register_buffer("bank", torch.rand(10, 33))

    def forward(self, wave):
        spectra = torch.stft(wave, 64, 16, window=self.window, return_complex=True)
        features = (self.bank @ spectra.abs() ** 2).clamp(min=1e-8).log()
        return features, torch.istft(spectra, 64, 16, window=self.window, length=wave.shape[1])


def test_a_front_end_with_varying_sizes_and_other_weights(tmp_path):
    module = LogMel().eval()
    sizes = {"wave": {0: torch.export.Dim("batch"), 1: torch.export.Dim("samples", min=64)}}
    model = ingle.compile(module, (torch.randn(2, 400),), dynamic_shapes=sizes)
    for shape in [(1, 400), (3, 64), (2, 1001)]:
        wave = torch.randn(shape)
        assert_close(model(wave), module(wave))

    # No checkpoint has the transforms' tables.
    model.save(tmp_path / "model")
    other = LogMel().eval()
    assert_close(ingle.load(tmp_path / "model", weights=other.state_dict())(wave), other(wave))
    other.window.zero_()
    model = ingle.load(tmp_path / "model", weights=other.state_dict())
    assert "all the windows are zero" in refusal(model, wave)


def test_a_lower_precision_leaves_a_transform_exact():
    x = torch.randn(40, 32)
    assert_close(ingle.compile(as_module(fft.rfft), (x,), precision="bf16")(x), fft.rfft(x))
