import onnx.parser
import onnxruntime
import torch
from conftest import as_module, assert_close, compile_text
from op_cases import assert_family_matches_eager
from torch.export import Dim
from torch.nn.functional import interpolate

import ingle

SMOOTH = ("bilinear", "bicubic", "lanczos")

CASES = [
    lambda image, pixels: (interpolate(image, scale_factor=2), interpolate(pixels, (15, 7))),
    lambda image: interpolate(image, scale_factor=(1.9, 0.7)),
    lambda cube: (interpolate(cube, scale_factor=41), interpolate(cube[None, None], (4, 2, 9))),
    lambda image: interpolate(image, scale_factor=(1.1, 2.3), mode="bilinear"),
    lambda image: interpolate(image, (1, 14), mode="bilinear", align_corners=True),
    lambda s, double: [interpolate(t[None], 7, mode="linear") for t in (s, double)],
    lambda cube: interpolate(cube[None, None], (3, 2, 9), mode="trilinear"),
    lambda double, image: (
        interpolate(double[None], 7),
        interpolate(image[..., :1, :1], None, 2.3),
    ),
    lambda cube, image: [
        interpolate(t, 7, mode="nearest-exact") for t in (cube, image, image[None])
    ],
    lambda image: interpolate(image, scale_factor=(0.7, 4), mode="nearest-exact"),
    lambda image: interpolate(image, scale_factor=(1.1, 2.3), mode="bicubic"),
    lambda image: interpolate(image.double(), (5, 4), mode="bicubic", align_corners=True),
    lambda image: [interpolate(image, (8, 2), mode=mode, antialias=True) for mode in SMOOTH],
    lambda image: [interpolate(image, None, (1.1, 0.6), mode, antialias=True) for mode in SMOOTH],
    lambda image: [
        interpolate(image, (1, 4), None, mode, True, antialias=True) for mode in SMOOTH[:2]
    ],
    lambda s: interpolate(s[None, None], (2, 9), mode="bilinear", antialias=True),
    lambda pixels: interpolate(pixels, (3, 4), mode="bilinear", antialias=True),
]
aten = torch.ops.aten
TEXTS = [
    lambda cube: (aten.upsample_nearest1d(cube, [6]), aten._upsample_nearest_exact1d(cube, [7])),
    lambda image: aten.upsample_nearest2d(image, [10, 27], 2.0, 3.0),
    lambda image: aten._upsample_nearest_exact2d(image, [3, 4]),
    lambda q: aten.upsample_nearest3d(q[None], [2, 4, 5]),
    lambda q: aten._upsample_nearest_exact3d(q[None], [2, 4, 5]),
    lambda cube: aten.upsample_linear1d(cube, [6], False, 1.6),
    lambda image: aten.upsample_bilinear2d(image, [3, 4], True, 9.0, None),
    lambda image: aten.upsample_bicubic2d(image, [3, 4], False),
    lambda q: aten.upsample_trilinear3d(q[None], [2, 4, 5], False),
    lambda image: aten._upsample_bilinear2d_aa(image, [3, 4], False),
    lambda image: aten._upsample_bicubic2d_aa(image, [3, 4], False),
    lambda image: aten._upsample_lanczos2d_aa(image, [3, 4], False),
    lambda image: [
        getattr(aten, "__interpolate").size_list_scale_list(image, [7, 4], None, mode)
        for mode in ("nearest", "bilinear")
    ],
]


def test_cases():
    assert_family_matches_eager("Resizing", CASES, TEXTS)


def test_bytes_equal_eagers():
    def resize(x, like):
        size = like.shape
        return [
            *(interpolate(x, size, mode=mode, antialias=True) for mode in SMOOTH),
            interpolate(x, size, mode="bilinear"),
            interpolate(x, size, mode="bicubic", align_corners=True),
            interpolate(x[..., :2, :2], None, (1.2, 4.6), "bicubic"),
        ]

    def make(height, width, *size):
        return torch.randint(256, (1, 3, height, width), dtype=torch.uint8), torch.zeros(size)

    height, width, *size = (Dim(name, min=2, max=512) for name in "hwyx")
    axes = ({2: height, 3: width}, dict(enumerate(size)))
    model = ingle.compile(as_module(resize), make(20, 21, 8, 9), dynamic_shapes=(axes,))
    for sizes in (
        (20, 20, 8, 8),
        (2, 3, 11, 7),
        (37, 50, 37, 123),
        (300, 97, 2, 97),
        (75, 9, 224, 5),
    ):
        args = make(*sizes)
        assert_close(model(*args), resize(*args))


def resize_by_onnx(x, factor, mode):
    kind, _, rest = mode.partition("_")
    grid, _, rounding = rest.partition(",")
    model = onnx.parser.parse_model(f"""<ir_version: 9, opset_import: ["": 19]>
        resize (float[1, 1, 2, 7] x) => (float[1, 1, ?, ?] y)
            <float[4] factors = {{1, 1, {factor}, {factor}}}> {{
          y = Resize <mode = "{kind.removeprefix("bi")}", nearest_mode = "{rounding or "floor"}",
                      coordinate_transformation_mode = "{grid}"> (x, "", factors)
        }}""")
    session = onnxruntime.InferenceSession(model.SerializeToString())
    return torch.from_numpy(session.run(None, {"x": x.numpy()})[0])


def test_the_modes_that_torch_mlir_writes_for_onnx(tmp_path):
    roundings = "floor", "ceil", "round_prefer_floor", "round_prefer_ceil"
    cases = [(2.0, f"nearest_asymmetric,{rounding}") for rounding in roundings]
    cases += [(1.5, "nearest_half_pixel,round_prefer_floor"), (2.0, "bilinear_asymmetric")]
    cases += [(0.75, "bilinear_pytorch_half_pixel"), (1.75, "bilinear_half_pixel_symmetric")]
    cases += [(1.5, "cubic_align_corners"), (1.5, "cubic_asymmetric")]
    lines = ["%none = torch.constant.none", "%no = torch.constant.bool false"]
    for n, (factor, mode) in enumerate(cases):
        lines.append(f"""%f{n} = torch.constant.float {factor}
            %mode{n} = torch.constant.str "{mode}"
            %list{n} = torch.prim.ListConstruct %f{n}, %f{n}
                : (!torch.float, !torch.float) -> !torch.list<float>
            %y{n} = torch.aten.__interpolate.size_list_scale_list
                %x, %none, %list{n}, %mode{n}, %none, %none, %no : !x, !torch.none,
                !torch.list<float>, !torch.str, !torch.none, !torch.none, !torch.bool -> !y""")
    results, types = ",".join(f"%y{n}" for n in range(len(cases))), ",".join(["!y"] * len(cases))
    text = f"""!x = !torch.vtensor<[1,1,2,7],f32>
        !y = !torch.vtensor
        func.func @forward(%x: !x) -> ({types}) {{ {" ".join(lines)}
          return {results} : {types} }}"""
    x = torch.randn(1, 1, 2, 7)
    assert_close(compile_text(text, tmp_path)(x), [resize_by_onnx(x, *case) for case in cases])
