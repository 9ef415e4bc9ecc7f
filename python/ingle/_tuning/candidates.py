"""Variations of a schedule.

They edit its text, so a field that is not named here stays as the default rule set it. The
compiler decides which of them fit.
"""

import itertools
import re
from collections.abc import Iterator

_STAGE = re.compile(r"<([^<>]*)>")
_FIELD = re.compile(r"(\w+) = (\[[^\]]*\]|[^,]+)")
_SPLIT = re.compile(r"(?<=\bsplit = \[)[\d, ]+")
_PATCH = re.compile(r"(?<=\bpatch = \[)[\d, ]+")
# What a stage means by leaving a field out.
_UNSTATED = {"rows": 1, "vectors": 1, "unroll": 1, "reduction_blocks": 0, "prefetch": 0}
_MOST = {"rows": 16, "vectors": 8, "unroll": 16, "reduction_blocks": 256, "prefetch": 1}


def normalize(schedule: str) -> str:
    """One spelling for each schedule."""
    return _STAGE.sub(lambda stage: _write_stage(stage[1], {}), schedule)


def find_neighbours(schedule: str, has_reduction: bool) -> list[str]:
    """The schedules that are one step away, normalized."""
    found = []
    for stage in _STAGE.finditer(schedule):
        for change in _vary_stage(_read_stage(stage[1]), has_reduction):
            if all(_UNSTATED[key] <= value <= _MOST[key] for key, value in change.items()):
                changed = _write_stage(stage[1], change)
                found.append(schedule[: stage.start()] + changed + schedule[stage.end() :])
    for pattern, vary in ((_SPLIT, _vary_split), (_PATCH, _vary_patch)):
        if match := pattern.search(schedule):
            numbers = list(map(int, match[0].split(",")))
            for changes in vary(numbers):
                if min(changes.values()) >= 1:
                    text = ", ".join(str(changes.get(*entry)) for entry in enumerate(numbers))
                    found.append(pattern.sub(text, schedule, count=1))
    own = normalize(schedule)
    return [other for other in dict.fromkeys(map(normalize, found)) if other != own]


def _read_stage(text: str) -> dict[str, int]:
    fields = dict(_FIELD.findall(text.replace("true", "1").replace("false", "0")))
    return {key: int(fields.get(key, unstated)) for key, unstated in _UNSTATED.items()}


def _write_stage(text: str, change: dict[str, int]) -> str:
    fields = dict(_FIELD.findall(text))
    for key, value in (_read_stage(text) | change).items():
        fields[key] = "true" if key == "prefetch" else value
        if value == _UNSTATED[key]:
            del fields[key]
    return f"<{', '.join(f'{key} = {fields[key]}' for key in sorted(fields))}>"


def _vary_stage(stage: dict[str, int], has_reduction: bool) -> Iterator[dict[str, int]]:
    for key in ("rows", "vectors", *(("unroll", "reduction_blocks") if has_reduction else ())):
        now = stage[key]
        for value in (now * 2, now // 2, now + 1, now - 1):
            if value:
                yield {key: value}
    # Another shape in the same registers.
    yield {"rows": stage["rows"] * 2, "vectors": stage["vectors"] // 2}
    yield {"rows": stage["rows"] // 2, "vectors": stage["vectors"] * 2}
    if stage["reduction_blocks"]:
        yield {"reduction_blocks": stage["reduction_blocks"] * 3}
        yield {"reduction_blocks": 0, "prefetch": 0}
        yield {"prefetch": 1 - stage["prefetch"]}


def _vary_split(split: list[int]) -> Iterator[dict[int, int]]:
    for axis, parts in enumerate(split):
        for value in (parts * 2, parts // 2, parts // 8):
            yield {axis: value}
    # As many items, of another shape.
    for more, fewer in itertools.permutations(range(len(split)), 2):
        yield {more: split[more] * 2, fewer: split[fewer] // 2}


def _vary_patch(patch: list[int]) -> Iterator[dict[int, int]]:
    for axis, length in enumerate(patch):
        for value in (length * 2, length // 2):
            yield {axis: value}
