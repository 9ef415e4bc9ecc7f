"""Keeps the docs true. CONTRIBUTING.md gives the rules for examples."""

import itertools
import os
import re
import runpy
import subprocess
import sys
import textwrap
from pathlib import Path
from typing import NamedTuple

import pytest
import torch
from conftest import ROOT, compile_text, run_tool, try_tool

import ingle

SHELL = Path(__file__).with_name("doc_shell.py")
FENCE = re.compile(r"^ *(```+)(\w*)[^\n]*\n(.*?)^ *\1 *$", re.MULTILINE | re.DOTALL)
OPTIONS = re.compile(r"\b[Ww]ith\s+`(?:--[\w-]+=)?(\w[\w-]*=[^`]*)`")
TOO_SLOW = re.compile(r"scripts/(setup|test|demo)\b|benchmarks/")
SOURCE_FOLDERS = ["benchmarks", "examples", "include", "lib", "python", "test", "tools"]


class Block(NamedTuple):
    page: str
    line: int
    language: str
    code: str
    lead: str  # The prose since the previous block.

    def __str__(self):
        return f"{self.page}:{self.line}"


def find_blocks(page, text):
    end = 0
    for match in FENCE.finditer(text):
        line = text.count("\n", 0, match.start()) + 1
        yield Block(page, line, match[2], textwrap.dedent(match[3]), text[end : match.start()])
        end = match.end()


def find_pass_examples(page, text):
    for section in re.split(r"^## (?=`--)", text, flags=re.MULTILINE)[1:]:
        flag = section.split("`")[1]
        for before, after in itertools.pairwise(find_blocks(page, section)):
            if re.search(r"\bbecomes\b", after.lead):
                options = re.findall(OPTIONS, before.lead + after.lead)
                command = f"{flag}={options[-1]}" if options else flag
                yield pytest.param(command, before, after, id=flag[2:])


REFERENCE = runpy.run_path(str(ROOT / "scripts" / "reference.py"))["render_pages"]()
MANUAL = {
    str(path.relative_to(ROOT)): path.read_text()
    for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
}
PAGES = MANUAL | {f"docs/reference/{name}": text for name, text in REFERENCE.items()}
BLOCKS = [block for page, text in PAGES.items() for block in find_blocks(page, text)]


def blocks_in(*languages):
    return [block for block in BLOCKS if block.language in languages]


def test_reference_is_current():
    committed = {path.name: path.read_text() for path in ROOT.glob("docs/reference/*.md")}
    stale = [name for name in committed | REFERENCE if committed.get(name) != REFERENCE.get(name)]
    assert not stale, "run scripts/generate-docs"


@pytest.mark.parametrize("block", blocks_in("mlir"), ids=str)
def test_ir_parses(block):
    run_tool("ingle-opt", text=block.code)


@pytest.mark.parametrize(
    ("flag", "before", "after"),
    [example for name, text in REFERENCE.items() for example in find_pass_examples(name, text)],
)
def test_pass_does_what_it_shows(flag, before, after):
    def without_names(text):
        return run_tool("ingle-opt", "--strip-debuginfo", "--mlir-print-op-generic", text=text)

    printed = run_tool("ingle-opt", flag, text=before.code)
    assert without_names(printed) == without_names(after.code), printed


def unindent(text):
    return "\n" + "".join(line.strip() + "\n" for line in text.splitlines())


def test_excerpts_are_verbatim():
    sources = [
        unindent(path.read_text())
        for folder in SOURCE_FOLDERS
        for path in (ROOT / folder).rglob("*")
        if path.suffix in {".c", ".cpp", ".h", ".td"}
    ]
    invented = [
        str(block)
        for block in blocks_in("c", "cpp", "tablegen")
        if not any(unindent(block.code) in source for source in sources)
    ]
    assert not invented


def as_python(block):
    if block.language == "python":
        # The padding makes tracebacks point into the page.
        source = "\n" * block.line + block.code
        return f"exec(compile({source!r}, {str(ROOT / block.page)!r}, 'exec'))"
    if block.language != "console":
        return f"_shell['run']({block.code!r})"
    steps = re.findall(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", block.code, re.MULTILINE)
    assert steps, f"{block} has no line that starts with '$ '"
    return "\n".join(f"_shell['run']({command!r}, {shown!r})" for command, shown in steps)


RUNNABLE = [
    block
    for block in blocks_in("python", "sh", "bash", "console")
    if block.page in MANUAL and not TOO_SLOW.search(block.code)
]


@pytest.mark.parametrize("page", sorted({block.page for block in RUNNABLE}))
def test_page_runs(page, tmp_path):
    for name in [".venv", "build", "scripts", *SOURCE_FOLDERS]:
        (tmp_path / name).symlink_to(ROOT / name)
    program = f"_shell = __import__('runpy').run_path({str(SHELL)!r})\n"
    program += "\n".join(as_python(block) for block in RUNNABLE if block.page == page)
    path = os.pathsep.join([f"{ROOT}/build/bin", f"{ROOT}/.venv/bin", os.environ["PATH"]])
    process = subprocess.run(
        [sys.executable, "-c", program],
        cwd=tmp_path,
        env=os.environ | {"PATH": path},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
    )
    assert process.returncode == 0, process.stdout + process.stderr


def find_table_of_passes():
    section = MANUAL["docs/architecture.md"].split("\n## The passes\n")[1].split("\n## ")[0]
    rows = [line for line in section.splitlines() if line.startswith("|")]
    return re.findall(r"`(--[^`]*)`", "".join(rows))


def test_the_table_of_passes_is_the_pipeline():
    def list_passes(*flags):
        process = try_tool("ingle-opt", *flags, "--dump-pass-pipeline", text="")
        assert "builtin.module(" in process.stderr, process.stderr
        return re.findall(r"\w+(?:-\w+)+", process.stderr)

    assert list_passes(*find_table_of_passes()) == list_passes("--ingle-to-llvm"), (
        "update the table in docs/architecture.md"
    )


def test_the_table_of_passes_makes_a_library(tmp_path):
    module = torch.nn.Sequential(torch.nn.Conv2d(4, 8, 3), torch.nn.ReLU()).eval()
    x = torch.randn(1, 4, 9, 9)
    text = run_tool("ingle-opt", *find_table_of_passes(), text=ingle.to_mlir(module, (x,)))
    # ingle-compile would run whatever passes the table has left out.
    assert "@ingle_library" in text
    assert "func.func" not in text
    model = compile_text(text, tmp_path / "model", weights=module.state_dict())
    torch.testing.assert_close(model(x), module(x))


def find_anchors(text):
    headings = re.findall(r"^#+ (.*)", FENCE.sub("", text), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_lead_somewhere():
    broken = []
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), ROOT / "benchmarks/README.md"]:
        prose = re.sub(r"`[^`]*`", "", FENCE.sub("", page.read_text()))
        for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
            target = page.parent / file if file else page
            if not target.exists() or (anchor and anchor not in find_anchors(target.read_text())):
                broken.append(f"{page.relative_to(ROOT)}: {file}#{anchor}")
    assert not broken
