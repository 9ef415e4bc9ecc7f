"""Runs every test suite and adds up their JUnit reports. scripts/test calls it."""

import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

ROOT = Path(__file__).resolve().parent.parent


def read_report(report: Path) -> Counter[str]:
    counts: Counter[str] = Counter()
    try:
        cases = ElementTree.parse(report).iter("testcase")
    except (OSError, ElementTree.ParseError):
        return counts
    for case in cases:
        tags = {child.tag for child in case}
        if tags & {"failure", "error"}:
            counts["failed"] += 1
        elif "skipped" in tags or case.get("status") == "notrun":
            counts["skipped"] += 1
        else:
            counts["passed"] += 1
    return counts


def run_suite(name: str, command: list[str], report_flag: str) -> Counter[str]:
    """Runs a command that writes a JUnit report to the path that follows `report_flag`."""
    print(f"== {name}", flush=True)
    start = time.monotonic()
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "report.xml")
        status = subprocess.run([*command, f"{report_flag}{report}"], cwd=ROOT).returncode
        counts = read_report(report)
    if not counts["failed"] and (status != 0 or not counts["passed"]):
        print(f"{name} crashed or ran no test (exit status {status})")
        counts["failed"] = 1
    outcomes = ", ".join(f"{outcome} {count}" for outcome, count in counts.items())
    print(f"== {name} took {time.monotonic() - start:.0f} s: {outcomes}", flush=True)
    return counts


def main() -> int:
    lit = [sys.executable, "build/test/lit", "-sv", "--no-progress-bar", "build/test"]
    total = run_suite("lit", lit, "--xunit-xml-output=")

    binaries = sorted(ROOT.glob("build/test/unit/bin/*"))
    if not binaries:
        print("build/test/unit/bin holds no GoogleTest program")
        total["failed"] += 1
    for binary in binaries:
        total += run_suite(binary.name, [str(binary), "--gtest_brief=1"], "--gtest_output=xml:")

    # Each worker holds its own PyTorch and models, so memory limits their number.
    workers = min(4, len(os.sched_getaffinity(0)))
    pytest = [sys.executable, "-m", "pytest", "-q", f"-n{workers}", "--durations=5", "test/python"]
    # A file's tests share fixtures and compiled models, which one worker then makes only once.
    pytest += ["--dist=loadfile", "--no-loadscope-reorder"]
    # PyTorch's idle threads would spin on the cores that the other workers need.
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")
    total += run_suite("pytest", pytest, "--junitxml=")

    print(f"{total['passed']} passed, {total['failed']} failed")
    return 1 if total["failed"] else 0


if __name__ == "__main__":
    sys.exit(main())
