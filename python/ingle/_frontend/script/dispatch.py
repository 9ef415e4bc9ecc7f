"""Writes a method once for each case of its state, with a branch that picks the present one."""

import functools
from collections.abc import Callable, Mapping, Sequence

import torch

from ingle._frontend.mlir.text import Value
from ingle._frontend.module.checks import list_names
from ingle._frontend.script.graph import GraphWriter
from ingle._frontend.script.objects import Slot, member_type, spell_type
from ingle._frontend.script.operands import Constant, Module
from ingle._frontend.script.state_cases import Late, State, flag_of

_BOOL, _SIZES = "!torch.bool", "!torch.list<int>"

WriteBody = Callable[[], list[Value]]


class Dispatcher:
    def __init__(self, writer: GraphWriter, method: str, late: Mapping[str, Late]) -> None:
        self._writer, self._method, self._late = writer, method, late

    def write(self, cases: Sequence[State], write_body: WriteBody) -> list[Value]:
        """Returns the results of the body, whichever case it runs in."""
        case, *others = cases
        if not case:
            return write_body()
        holds = self._all([self._has(path, value) for path, value in case.items()])
        write_case = functools.partial(self._write_case, case, write_body)
        if others:
            return self._writer.branch(holds, write_case, lambda: self.write(others, write_body))
        message = (
            f"'{self._method}' was compiled only for the values of {list_names(list(case))} that "
            "the example calls lead to; call reset(), or compile it with other examples"
        )
        self._writer.require(holds, message)
        return write_case()

    def _write_case(self, case: State, write_body: WriteBody) -> list[Value]:
        stored = {path: self._read(path) for path in self._late}
        # Storing what a slot is known to hold lets the compiler fold the branches on it.
        for path, value in case.items():
            self._store(path, self._constant(value))
        for path, late in self._late.items():
            if case[flag_of(path)]:
                self._store(path, self._make_empty(late))
        results = write_body()
        for path, value in stored.items():
            self._leave(path, value)
        return results

    def _leave(self, path: str, stored: Value) -> None:
        """An attribute that ends empty gets back the value of full shape that it had."""
        late, value = self._late[path], self._read(path)
        if late.empty is None:
            is_empty = self._writer.apply("aten.__is__", [value, self._constant(None)], _BOOL)
        else:
            is_empty = self._is_like(value, self._make_empty(late))
        type = spell_type(member_type(self._find_slot(path).script_type, late.zeros))

        def narrow(value: Value) -> list[Value]:
            if value.type != type:
                value = self._writer.apply("prim.unchecked_cast", [value], type)
            return [value]

        self._store(
            path, *self._writer.branch(is_empty, lambda: narrow(stored), lambda: narrow(value))
        )
        self._store(flag_of(path), is_empty)

    def _make_empty(self, late: Late) -> Value:
        none = self._constant(None)
        if late.empty is None:
            return none
        sizes = self._writer.materialize(Constant(list(late.empty.shape), torch.ListType.ofInts()))
        options = [self._constant(late.empty.dtype), none, none, none]
        return self._writer.apply("aten.zeros", [sizes, *options], "!torch.tensor")

    def _is_like(self, value: Value, other: Value) -> Value:
        apply = self._writer.apply
        if value.type != other.type:
            value = apply("prim.unchecked_cast", [value], other.type)
        sizes = [apply("aten.size", [tensor], _SIZES) for tensor in (value, other)]
        dtypes = [apply("prim.dtype", [tensor], "!torch.int") for tensor in (value, other)]
        return self._all(
            [apply("aten.eq.int_list", sizes, _BOOL), apply("aten.eq.int", dtypes, _BOOL)]
        )

    def _has(self, path: str, number: int) -> Value:
        name = f"aten.eq.{type(number).__name__}"
        return self._writer.apply(name, [self._read(path), self._constant(number)], _BOOL)

    def _all(self, conditions: list[Value]) -> Value:
        return functools.reduce(
            lambda a, b: self._writer.apply("aten.__and__.bool", [a, b], _BOOL), conditions
        )

    def _constant(self, value: object) -> Value:
        return self._writer.body.constant(value, self._writer.location)

    def _find_owner(self, path: str) -> tuple[Module, str]:
        module = self._writer.this
        while path not in module.instance.slots:
            name, _, path = path.partition(".")
            child = self._writer.read_slot(module, name)
            assert isinstance(child, Module)
            module = child
        return module, path

    def _find_slot(self, path: str) -> Slot:
        module, name = self._find_owner(path)
        return module.instance.slots[name]

    def _read(self, path: str) -> Value:
        return self._writer.materialize(self._writer.read_slot(*self._find_owner(path)))

    def _store(self, path: str, value: Value) -> None:
        self._writer.write_slot(*self._find_owner(path), value)
