"""Makes the names of modules, weights and values."""

import re
from collections.abc import Iterable


class Names:
    """Hands out distinct names, adding a number to one that is taken."""

    def __init__(self, reserved: Iterable[str] = ()) -> None:
        self._last_suffix = dict.fromkeys(reserved, 0)

    def take(self, wanted: str) -> str:
        name = wanted
        while name in self._last_suffix:
            self._last_suffix[wanted] += 1
            name = f"{wanted}_{self._last_suffix[wanted]}"
        self._last_suffix[name] = 0
        return name


def join_path(path: str, name: str) -> str:
    return f"{path}.{name}" if path else name


def valid_unicode(text: str) -> str:
    """Writes out lone surrogates, which neither UTF-8 nor a weights file can hold."""
    return text.encode(errors="backslashreplace").decode()


def quote(text: str) -> str:
    """The text as a string literal of MLIR."""
    escaped = re.sub(
        rb'[^ -~]|["\\]', lambda byte: b"\\%02X" % ord(byte[0]), valid_unicode(text).encode()
    )
    return f'"{escaped.decode()}"'
