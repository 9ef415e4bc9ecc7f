"""No IR crashes or hangs a tool: mutants of each stage either compile or get a diagnostic.

Set INGLE_TEST_SEEDS to a count, or to a range such as 5:10, for more mutants than CI runs.
fuzz_ir.py does the same for any build, such as one with sanitizers.
"""

import collections
import shlex

import batches
import pytest
from conftest import BIN, choose_seeds
from fuzz_ir import RUNS, fuzz


@pytest.mark.parametrize("seed", choose_seeds(1))
def test_mutants_compile_or_are_refused(seed):
    mutants = list(fuzz(BIN / "ingle-opt", seed, count=80, compiler=BIN / "ingle-compile"))
    faults = [m for m in mutants if m.outcome.is_fault]
    if faults:
        _, command, text, outcome = min(faults, key=lambda mutant: len(mutant.text))
        pytest.fail(f"{outcome.kind} in {command}\n{text}\n{outcome.errors}", pytrace=False)

    kinds = collections.Counter(mutant.outcome.kind for mutant in mutants)
    assert kinds["invalid"] < 0.4 * len(mutants), kinds
    assert min(kinds["compiled"], kinds["refused"]) > 0.2 * len(mutants), kinds
    reached = {(mutant.stage, mutant.outcome.kind) for mutant in mutants}
    assert reached >= {(stage, kind) for stage in RUNS for kind in ("compiled", "refused")}
    assert any(m.command == "ingle-compile" and m.outcome.kind == "compiled" for m in mutants)


def test_a_module_that_aborts_the_verifier_is_invalid():
    huge = "func.func @f(%x: f32) { tensor.from_elements %x : tensor<4611686018427387904xf32> }"
    outcomes = batches.run_batch(BIN / "ingle-opt", [], ["module {}", huge, "module {}"])
    assert [o.kind for o in outcomes] == ["compiled", "invalid", "compiled"]
    assert "LLVM ERROR" in outcomes[1].errors


@pytest.mark.parametrize(
    ("action", "kind"),
    [
        ("kill -SEGV $$", "crash"),
        ("while :; do :; done", "too much time"),
        ("x=x; while :; do x=$x$x; done", "too much memory"),
    ],
)
def test_a_fault_is_pinned_on_its_module(tmp_path, monkeypatch, action, kind):
    limit = {"too much time": ("MAX_SECONDS", 0.3), "too much memory": ("MAX_BYTES", 100 << 20)}
    if kind in limit:
        monkeypatch.setattr(batches, *limit[kind])
    # This gives ingle-opt all up to the module `@bad`, and then goes wrong.
    tool = tmp_path / "tool"
    tool.write_text(f"""#!/bin/sh
        ulimit -c 0
        text=$(cat)
        printf %s "${{text%%module @bad*}}" | {shlex.quote(str(BIN / "ingle-opt"))} "$@"
        case $text in *@bad*) {action};; esac""")
    tool.chmod(0o755)
    texts = ["module {}", "nonsense", "module @bad {}", "module {}", "func.func @f() { return }"]
    outcomes = batches.run_batch(tool, ["--ingle-to-llvm"], texts)
    assert [o.kind for o in outcomes] == ["refused", "invalid", kind, "refused", "compiled"]
