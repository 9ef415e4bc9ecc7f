"""The test runner must never count a broken suite as a good one."""

import runpy
import sys

import pytest
from conftest import ROOT

run_suite = runpy.run_path(str(ROOT / "scripts/run_suites.py"))["run_suite"]

PASSED = "<testcase/>"
FAILED = "<testcase><failure/></testcase>"
BROKEN = "<testcase><error/></testcase>"
SKIPPED = "<testcase><skipped/></testcase>"


@pytest.mark.parametrize(
    ("report", "status", "passed", "failed"),
    [
        pytest.param(f"<suite>{PASSED}{SKIPPED}</suite>", 0, 1, 0, id="good"),
        pytest.param(f"<suite>{PASSED}{FAILED}{BROKEN}</suite>", 1, 1, 2, id="failures"),
        pytest.param(f"<suite>{PASSED}</suite>", 134, 1, 1, id="crash at exit"),
        pytest.param(f"<suite>{PASSED}", 0, 0, 1, id="cut short"),
        pytest.param(f"<suite>{SKIPPED}</suite>", 0, 0, 1, id="all skipped"),
        pytest.param("<suite/>", 0, 0, 1, id="empty"),
        pytest.param("", 0, 0, 1, id="no report"),
    ],
)
def test_counts(report, status, passed, failed):
    write = f"print({report!r}, file=open(sys.argv[1], 'w'), flush=True)" if report else "pass"
    program = f"import sys; {write}; sys.exit({status})"
    counts = run_suite("suite", [sys.executable, "-c", program], report_flag="")
    assert (counts["passed"], counts["failed"]) == (passed, failed)
