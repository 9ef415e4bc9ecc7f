"""Runs a saved model. This needs NumPy, and uses torch only where the caller does."""

import numbers
import os
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ingle import _runtime
from ingle._errors import Error
from ingle._structure import CallStructure


class Model:
    """A compiled module, as `ingle.compile` and `ingle.load` return it.

    Call it, or one of its methods, as you would the module. Results are torch tensors if any
    argument is one, and NumPy arrays otherwise. Calls from several threads take turns.
    """

    def __init__(self, instance: _runtime.Instance) -> None:
        self._instance = instance
        self._methods = [_Method(instance, *entry) for entry in enumerate(instance.methods)]

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        """Runs `forward`, or the only method."""
        return self._methods[self._instance.find_default_method()](*args, **kwargs)

    def __getattr__(self, name: str) -> "_Method":
        methods: dict[str, _Method] = {m.name: m for m in vars(self).get("_methods", ())}
        if name not in methods:
            raise AttributeError(f"the model has no method {name!r}, only {list(methods)}")
        return methods[name]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *(method.name for method in self._methods)]

    def __repr__(self) -> str:
        return f"<ingle.Model {'; '.join(map(repr, self._methods))}>"

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Writes model.so and weights.safetensors into `folder`, which is made if need be.

        A model that is there already is replaced only once both new files are complete.
        """
        self._instance.save(os.fsencode(folder))


def load(folder: str | os.PathLike[str], *, threads: int | None = None) -> Model:
    """Loads a saved model, which is native code: trust it as you would any library.

    `threads` defaults to the number of CPUs that the process may use.
    """
    instance = _runtime.load(os.fsencode(folder), check_threads(threads))
    try:
        return Model(instance)
    except Error as error:
        raise Error(f"{os.path.join(os.fsdecode(folder), 'model.so')}: {error}") from None


def check_threads(threads: object) -> int:
    """The count as the runtime takes it, with 0 for the default."""
    if threads is None:
        return 0
    if isinstance(threads, numbers.Integral) and 1 <= int(threads) <= _runtime.MAX_THREADS:
        return int(threads)
    raise Error(f"threads is {threads!r}; give an integer from 1 to {_runtime.MAX_THREADS}")


class _Method:
    def __init__(
        self, instance: _runtime.Instance, index: int, function: _runtime.Function
    ) -> None:
        self.name = function.name
        self._instance = instance
        self._index = index
        self._function = function
        self._output_dtypes = [output.dtype for output in function.outputs]
        self._input_count = len(function.inputs)
        self._structure = CallStructure(
            function.metadata, self._input_count, len(self._output_dtypes)
        )

    def __repr__(self) -> str:
        inputs = ", ".join(f"{info.name or '_'}: {info.type}" for info in self._function.inputs)
        outputs = ", ".join(info.type for info in self._function.outputs)
        return f"{self.name}({inputs}) -> ({outputs})"

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        torch = sys.modules.get("torch")
        try:
            values = self._structure.bind(args, kwargs)
            self._function.check_input_count(len(values))
            inputs = [self._convert_input(i, value, torch) for i, value in enumerate(values)]
        except Error as error:
            raise Error(f"{self.name}: {error}") from None
        arrays = zip(self._instance.run(self._index, inputs), self._output_dtypes, strict=True)
        # With no tensor to go by, a program that uses torch gets what eager would give it.
        if torch and (not values or any(isinstance(value, torch.Tensor) for value in values)):
            outputs = [_to_torch(array, dtype, torch) for array, dtype in arrays]
        else:
            outputs = [_to_numpy(array, dtype) for array, dtype in arrays]
        return self._structure.build_result(outputs)

    def _convert_input(self, index: int, value: Any, torch: Any) -> object:
        """Gives `value` a form that the binding takes. The runtime checks its shape and dtype."""
        if isinstance(value, np.ma.MaskedArray):
            came = "a masked array"
        elif isinstance(value, np.ndarray | np.generic):
            array = np.asarray(value)
            if array.dtype.kind in "biuf" and array.dtype.itemsize <= 8:
                if array.dtype.isnative and array.flags.aligned:
                    return array
                return array.astype(array.dtype.newbyteorder("="))
            came = f"an array of {array.dtype}"
        elif torch and isinstance(value, torch.Tensor):
            if not value.is_cpu:
                came = f"on the {value.device} device"
            elif value.layout != torch.strided or value.is_nested:
                came = "a sparse or nested tensor"
            elif type(value).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__:
                came = f"a {type(value).__name__}, whose elements are not plain memory"
            elif value.is_quantized or value.is_complex():
                came = f"a tensor of {value.dtype}"
            else:
                try:
                    return torch.utils.dlpack.to_dlpack(value.detach().resolve_neg())
                except (RuntimeError, BufferError) as error:
                    came = f"a tensor whose data cannot be read ({error})"
        else:
            came = f"a {type(value).__name__}"
        info = self._function.inputs[index]
        name = f" ('{info.name}')" if info.name else ""
        raise Error(
            f"input {index}{name} is {came}, but the model was compiled for {info.type}; "
            "pass that as a NumPy array or a dense torch tensor on the CPU"
        )


def _to_torch(array: NDArray[Any], dtype: str, torch: Any) -> Any:
    tensor = torch.from_numpy(array)
    return tensor.view(torch.bfloat16) if dtype == "bfloat16" else tensor


def _to_numpy(array: NDArray[Any], dtype: str) -> NDArray[Any]:
    if dtype != "bfloat16":
        return array
    # NumPy has no bfloat16. It is the upper half of a float32, which holds it exactly.
    bits = array.astype(np.uint32)
    bits <<= 16
    return bits.view(np.float32)
