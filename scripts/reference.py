"""Renders the dialects and passes under include/ as Markdown. scripts/generate-docs calls it.

Each folder's .td files are read together. A dialect gets a page, and so do a folder's passes.
The attributes that a dialect verifies by name come from `ingle-opt --list-attributes`.
"""

import json
import re
import subprocess
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
INCLUDE = ROOT / "include" / "ingle"
OUTPUT = ROOT / "docs" / "reference"
NOTICE = "<!-- Written by scripts/generate-docs. Edit the TableGen files instead. -->"

Record = dict[str, Any]


class Records:
    """What the .td files of one folder define, with all that they include."""

    def __init__(self, folder: Path) -> None:
        command = (ROOT / "build" / "dump-records.txt").read_text().splitlines()
        source = "".join(f'include "{path}"\n' for path in sorted(folder.glob("*.td")))
        dump = subprocess.run(command, input=source.encode(), stdout=subprocess.PIPE, check=True)
        self.by_name = json.loads(dump.stdout)

    def of_class(self, name: str) -> list[Record]:
        return [self.by_name[record] for record in self.by_name["!instanceof"].get(name, [])]

    def follow(self, reference: Record) -> Record:
        return self.by_name[reference["def"]]

    def describe(self, reference: Record) -> str:
        """Says what an operand, an attribute or a result may be."""
        record = self.follow(reference)
        classes = record["!superclasses"]
        if "OpVariable" in classes:
            return self.describe(record["constraint"])
        if "Variadic" in classes:
            return "any number, each " + self.describe(record["baseType"])
        if "Optional" in classes:
            return "optional: " + self.describe(record["baseType"])
        if record.get("isOptional") and record["baseAttr"]:
            return "optional: " + self.describe(record["baseAttr"])
        if record.get("enum"):
            record = self.follow(record["enum"])
        if record.get("enumerants"):
            cases = (f"`{self.follow(case)['str']}`" for case in record["enumerants"])
            return "one of " + ", ".join(cases)
        return record["summary"]


def table(header: list[str], rows: list[list[str]]) -> str:
    if not rows:
        return ""
    lines = [header, ["---"] * len(header), *rows]
    cells = [[" ".join(cell.split()).replace("|", r"\|") for cell in line] for line in lines]
    return "\n".join(f"| {' | '.join(line)} |" for line in cells)


def section(heading: str, record: Record) -> Iterator[str]:
    yield heading
    if summary := record["summary"]:
        yield summary[0].upper() + summary[1:] + "."
    yield textwrap.dedent(record["description"] or "").strip()


def render_op(records: Records, prefix: str, op: Record) -> Iterator[str]:
    yield from section(f"### `{prefix}.{op['opName']}`", op)
    rows = []
    for field, role in (("arguments", "operand"), ("results", "result")):
        for kind, name in op[field]["args"]:
            is_attribute = "Attr" in records.follow(kind)["!superclasses"]
            shown = f"`{name}`" if name else ""
            rows.append([shown, "attribute" if is_attribute else role, records.describe(kind)])
    yield table(["Name", "Role", "Kind"], rows)


def render_named_attributes(dialect: str) -> Iterator[str]:
    command = [ROOT / "build" / "bin" / "ingle-opt", "--list-attributes"]
    rules = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    rows = []
    for rule in rules:
        if rule["name"].startswith(f"{dialect}."):
            places = (f"`{place}`" if "." in place else place for place in rule["places"])
            values = re.sub(r"#[\w.*]+", r"`\g<0>`", rule["values"])
            rows.append([f"`{rule['name']}`", ", ".join(places), values, rule["meaning"]])
    if rows:
        yield "## Named attributes"
        yield f"Any other name that starts with `{dialect}.` is an error."
        yield table(["Name", "Stands on", "Value", "Meaning"], rows)


def render_dialect(records: Records, dialect: Record) -> Iterator[str]:
    name = dialect["name"]
    yield from section(f"# The `{name}` dialect", dialect)

    for kind, title, sigil in (("TypeDef", "Types", "!"), ("AttrDef", "Attributes", "#")):
        members = [
            member
            for member in records.of_class(kind)
            if records.follow(member["dialect"]) is dialect and member["description"]
        ]
        if members:
            yield f"## {title}"
        for member in sorted(members, key=lambda member: member["mnemonic"]):
            yield from section(f"### `{sigil}{name}.{member['mnemonic']}`", member)

    yield from render_named_attributes(name)

    ops = [op for op in records.of_class("Op") if records.follow(op["opDialect"]) is dialect]
    ops.sort(key=lambda op: op["opName"])
    if ops:
        yield "## Operations"
    for op in ops:
        if "Aten" not in op["!superclasses"]:
            yield from render_op(records, name, op)

    if aten := [op for op in ops if "Aten" in op["!superclasses"]]:
        yield "## ATen operations"
        yield "Each means what it means in PyTorch, and takes every operand of its schema."
        rows = []
        for op in aten:
            operands = ", ".join(operand for _, operand in op["arguments"]["args"])
            rows.append([f"`{name}.{op['opName']}`", operands])
        yield table(["Operation", "Operands"], rows)


def render_passes(records: Records, title: str) -> Iterator[str]:
    yield f"# {title}"
    for record in sorted(records.of_class("PassBase"), key=lambda record: record["argument"]):
        yield from section(f"## `--{record['argument']}`", record)
        rows = []
        for option in map(records.follow, record["options"]):
            default = option["defaultValue"].strip('"')
            rows.append(
                [f"`{option['argument']}`", default and f"`{default}`", option["description"]]
            )
        yield table(["Option", "Default", "Meaning"], rows)


def join(paragraphs: Iterator[str]) -> str:
    return "\n\n".join([NOTICE, *filter(None, paragraphs)]) + "\n"


def render_pages() -> dict[str, str]:
    """The text of each file of docs/reference, by its name."""
    pages, index = {}, []
    for folder in sorted({path.parent for path in INCLUDE.rglob("*.td")}):
        records = Records(folder)
        for dialect in records.of_class("Dialect"):
            if (
                folder.name == "IR"
                and dialect["name"].replace("_", "") == folder.parent.name.lower()
            ):
                name = f"{dialect['name']}.md"
                pages[name] = join(render_dialect(records, dialect))
                index.append([f"[The `{dialect['name']}` dialect]({name})", dialect["summary"]])
        if passes := records.of_class("PassBase"):
            part = folder.parent.name if folder.name == "Transforms" else folder.name
            words = re.split("(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", part)
            name = "-".join(words).lower() + "-passes.md"
            pages[name] = join(render_passes(records, f"{part} passes"))
            flags = ", ".join(sorted(f"`--{record['argument']}`" for record in passes))
            index.append([f"[{part} passes]({name})", flags])
    pages["README.md"] = join(iter(["# Dialects and passes", table(["Page", "Holds"], index)]))
    return pages


def main() -> None:
    pages = render_pages()
    OUTPUT.mkdir(parents=True, exist_ok=True)
    for path in OUTPUT.glob("*.md"):
        if path.name not in pages and path.read_text().startswith(NOTICE):
            path.unlink()
    for name, text in pages.items():
        (OUTPUT / name).write_text(text)


if __name__ == "__main__":
    main()
