"""A model and its methods. They use torch only if the caller has imported it."""

import copy
import functools
import numbers
import os
import sys
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from ingle._errors import Error, encode_path
from ingle._model import _runtime
from ingle._model.cuda import DeviceArray, TorchOutputs, find_stream
from ingle._model.gradients import attach, find_differentiated
from ingle._model.handle import Handle
from ingle._model.profile import Profile
from ingle._model.state import State
from ingle._model.structure import CallStructure
from ingle._model.tensors import check_modes, check_writable, convert_tensor, to_numpy, to_torch

_Part = TypeVar("_Part", "_Method", "State")

# The name of the state from which a model draws random numbers.
GENERATOR = _runtime.GENERATOR

Sink = Callable[[int, str, Any], object]


class _YieldingProperty:
    """A property that an instance's own attribute hides. On the class, it is its function."""

    def __init__(self, function: Callable[["Model"], "State"]) -> None:
        self._function = function
        self.__doc__ = function.__doc__

    def __get__(self, model: "Model | None", owner: type) -> Any:
        return self._function if model is None else self._function(model)


class Model:
    """A compiled module and its state, as `ingle.compile` and `ingle.load` return it.

    Call it, or one of its methods, as you would the module. Results are torch tensors if any
    argument is one, and NumPy arrays otherwise. They are on the GPU if any argument is. Calls from
    several threads take turns. A pickle of it holds its code, its weights and its present state.

    The module's methods come first. Where it has a `reset` of its own, `model.reset()` runs that,
    and `ingle.Model.reset(model)` is the one below. The same goes for every name, `state` too.
    """

    # Stored pickles name the class.
    __module__ = "ingle"
    # The module's methods have `__dict__` to themselves.
    __slots__ = ("__dict__", "__handle", "__instance", "__methods", "__state", "__weakref__")

    def __init__(self, handle: Handle, parent: "Model | None" = None) -> None:
        self.__handle = handle
        self.__instance = instance = handle.instance
        if parent is None:
            self.__methods = [_Method(handle, *entry) for entry in enumerate(instance.methods)]
            self.__state = State(handle, [method.state_names for method in self.__methods])
        else:
            self.__methods = [_rebind(method, handle) for method in parent.__methods]
            self.__state = _rebind(parent.__state, handle)
        vars(self).update({method.name: method for method in self.__methods})

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        """Runs `forward`, or the only method."""
        return self.__methods[self.__instance.find_default_method()]._call(None, args, kwargs)

    def __getattr__(self, name: str) -> "_Method":
        if not name.startswith("_") and name in self.__state:
            raise AttributeError(f"{name!r} is state; read it as model.state[{name!r}]")
        raise AttributeError(f"the model has no method {name!r}, only {list(vars(self))}")

    def __setattr__(self, name: str, value: object) -> None:
        # Either would be taken without a word, and the compiled code would never see it.
        if not name.startswith("_") and (name == "state" or name in self.__state):
            raise AttributeError(f"cannot set {name!r}; write model.state[name] = value")
        super().__setattr__(name, value)

    def __deepcopy__(self, memo: dict[int, Any]) -> "Model":
        return Model(copy.deepcopy(self.__handle, memo), self)

    def __reduce__(self) -> tuple[Any, ...]:
        return Model, (self.__handle,)

    def __repr__(self) -> str:
        return f"<ingle.Model {'; '.join(map(repr, self.__methods))}>"

    @_YieldingProperty
    def state(self) -> "State":
        """What the methods write, as a mapping by PyTorch's names. Reading gives a copy."""
        return self.__state

    def reset(self) -> None:
        """Puts back the state that the module had when it was compiled.

        Random numbers go on from where they were; `seed` restarts them.
        """
        self.__instance.reset()

    def seed(self, seed: int | None) -> None:
        """Restarts the random numbers, so that the same calls give the same results again.

        Forks and pickles then continue the same numbers. Before that, or after `seed(None)`, each
        has a seed of its own from the system. A model that draws no random numbers ignores this.
        """
        if seed is not None and not (
            isinstance(seed, numbers.Integral) and -(2**63) <= int(seed) < 2**64
        ):
            raise Error(f"seed is {seed!r}; give an integer of at most 64 bits, or None")
        self.__instance.seed(None if seed is None else int(seed) % 2**64)

    def fork(self, *, threads: int | None = None) -> "Model":
        """A model with a copy of this one's state, which shares its code and weights.

        The two may run at once. `threads` defaults to as many as this one has. A memory budget
        holds for each of them by itself.
        """
        return Model(self.__handle.fork(check_threads(threads)), self)

    def profile(self, /, *args: Any, method: str | None = None, **kwargs: Any) -> Profile:
        """Times each layer of `forward`, or of another method, on these arguments.

        It makes calls for about a second. They leave the state and the arguments as they are.
        """
        if method is None:
            index = self.__instance.find_default_method()
        elif isinstance(method, str):
            index = self.__instance.find_method(method.encode(errors="replace").decode())
        else:
            raise Error(f"method is a {type(method).__name__}; give the name of a method")
        _, inputs, stream = self.__methods[index]._bind(args, kwargs)
        return Profile(self.__instance.profile(index, inputs, stream))

    def save_state(self, path: str | os.PathLike[str]) -> None:
        """Writes the state as safetensors. The file is replaced whole, or not at all."""
        self.__instance.save_state(encode_path(path, "path"))

    def load_state(self, path: str | os.PathLike[str]) -> None:
        """Reads a safetensors file that has exactly the state's tensors, or changes nothing."""
        self.__instance.load_state(encode_path(path, "path"))

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Writes model.so and weights.safetensors into `folder`, which is made if need be.

        They hold the initial state; `save_state` writes the present one. A model that is there
        already is replaced only once both new files are complete.
        """
        self.__instance.save(encode_path(folder, "folder"))


def check_threads(threads: object) -> int:
    """The count as the runtime takes it, with 0 for the default."""
    if threads is None:
        return 0
    if isinstance(threads, numbers.Integral) and 1 <= int(threads) <= _runtime.MAX_THREADS:
        return int(threads)
    raise Error(f"threads is {threads!r}; give an integer from 1 to {_runtime.MAX_THREADS}")


def _rebind(part: _Part, handle: Handle) -> _Part:
    """A method or the state of another instance, which shares all that describes it."""
    twin = object.__new__(type(part))
    vars(twin).update(vars(part), _handle=handle, _instance=handle.instance)
    return twin


class _Method:
    def __init__(self, handle: Handle, index: int, function: _runtime.Function) -> None:
        self.name = function.name
        self._handle = handle
        self._instance = handle.instance
        self._index = index
        self._function = function
        self._device = handle.instance.device
        self._output_dtypes = [output.dtype for output in function.outputs]
        self._output_names = [output.name for output in function.outputs]
        self._inputs = function.inputs
        # Each read of `type` formats it anew.
        self._input_types = [info.type for info in self._inputs]
        self.written_inputs = [i for i in range(len(self._inputs)) if function.writes_input(i)]
        self._structure = CallStructure(
            function.metadata, len(self._inputs), len(self._output_dtypes)
        )
        self.state_names = self._structure.state
        self._can_be_plain = self._device is None and not self.written_inputs

    def __repr__(self) -> str:
        inputs = ", ".join(f"{info.name or '_'}: {info.type}" for info in self._inputs)
        outputs = ", ".join(info.type for info in self._function.outputs)
        return f"{self.name}({inputs}) -> ({outputs})"

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._call(None, args, kwargs)

    def __reduce__(self) -> tuple[Any, ...]:
        # A reference to its own model would be a cycle, and would delay freeing the weights.
        return getattr, (Model(self._handle), self.name)

    def with_sink(self, sink: Sink) -> Callable[..., Any]:
        """This method, but each output also goes to `sink(index, name, tensor)` once it is ready.

        The sink runs in the middle of the call, on its thread, and gets a copy. It cannot use this
        model, and an exception from it ends the call. On a GPU, it runs at the end of the call.
        """
        if not callable(sink):
            raise Error(f"the sink must be a function, but is a {type(sink).__name__}")
        return functools.partial(self._run, sink)

    def _bind(
        self, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> tuple[list[Any], list[object], int]:
        """The inputs as the caller gave them and as the runtime takes them, and their stream."""
        torch = sys.modules.get("torch")
        stream = find_stream(self._device, torch)
        try:
            values = self._structure.bind(args, kwargs)
            self._function.check_input_count(len(values))
            inputs = [
                self._convert_input(i, value, torch, stream) for i, value in enumerate(values)
            ]
        except Error as error:
            raise Error(f"{self.name}: {error}") from None
        return values, inputs, stream

    def _run(self, sink: Sink | None, /, *args: Any, **kwargs: Any) -> Any:
        return self._call(sink, args, kwargs)

    def _call(self, sink: Sink | None, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if self._can_be_plain and sink is None:
            plain = self._structure.bind_tensors(args, kwargs)
            if plain and (results := self._instance.run_if_plain(self._index, plain)) is not None:
                return self._structure.build_result(results)
        values, inputs, stream = self._bind(args, kwargs)
        outputs = _Outputs(self, values)
        arrays = self._instance.run(
            self._index,
            inputs,
            None if sink is None else functools.partial(outputs.deliver, sink),
            stream,
            None if outputs.on_gpu is None else outputs.on_gpu.allocate,
            self._structure.scalar_outputs,
        )
        for index in self.written_inputs:
            outputs.note_write(values[index])
        results = list(map(outputs.convert, range(len(arrays)), arrays))
        return self._structure.build_result(results, values)

    def _convert_input(self, index: int, value: Any, torch: Any, stream: int) -> object:
        try:
            tensor = convert_tensor(value, self._input_types[index], torch, stream)
            if index in self.written_inputs:
                check_writable(value, torch)
        except Error as error:
            info = self._inputs[index]
            name = f" ('{info.name}')" if info.name else ""
            raise Error(f"input {index}{name} {error}") from None
        return tensor


class _Outputs:
    """Gives the outputs of one call the form that suits its inputs."""

    __slots__ = ("_differentiated", "_method", "_torch", "on_gpu")

    def __init__(self, method: _Method, values: list[Any]) -> None:
        self._method = method
        # The module, if the outputs are to be its tensors.
        self._torch: Any = None
        self._differentiated: Sequence[Any] = ()
        self.on_gpu: TorchOutputs | None = None
        if not (torch := sys.modules.get("torch")):
            return
        if scalars := method._structure.scalar_inputs:
            values = [value for index, value in enumerate(values) if index not in scalars]
        tensors = [value for value in values if isinstance(value, torch.Tensor)]
        # With no tensor to go by, a program that uses torch gets what eager would give it.
        if values and not tensors:
            return
        devices = ["cpu"]
        if method._device is not None and any(tensor.is_cuda for tensor in tensors):
            devices = ["cuda"] if all(tensor.is_cuda for tensor in tensors) else ["cpu", "cuda"]
        check_modes(method.name, devices, torch)
        self._torch, self._differentiated = torch, find_differentiated(tensors, torch)
        if method._device is not None and "cuda" in devices:
            self.on_gpu = TorchOutputs(method._output_dtypes, method._device, torch)

    def convert(self, index: int, array: Any, copy: bool = False) -> Any:
        method, torch = self._method, self._torch
        if isinstance(array, _runtime.DeviceTensor):
            if self.on_gpu is None:
                return DeviceArray(array)
            tensor = self.on_gpu[index].clone() if copy else self.on_gpu[index]
        elif torch:
            tensor = to_torch(array, method._output_dtypes[index], torch)
        else:
            return to_numpy(array, method._output_dtypes[index])
        if self._differentiated and index not in method._structure.scalar_outputs:
            attach(method.name, tensor, self._differentiated, torch)
        return tensor

    def deliver(self, sink: Sink, index: int, array: Any) -> None:
        try:
            sink(index, self._method._output_names[index], self.convert(index, array, copy=True))
        except Exception as error:
            message = f"{self._method.name}: the sink failed for output {index}: {error!r}"
            raise Error(message) from error

    def note_write(self, value: Any) -> None:
        """For an input that the call has written to."""
        if (torch := self._torch) and isinstance(value, torch.Tensor):
            # So that autograd notices if it had saved the old value.
            torch.autograd.graph.increment_version(value)
            if self._differentiated:
                attach(self._method.name, value, self._differentiated, torch)
