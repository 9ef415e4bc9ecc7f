"""Runs the shell commands of the docs, for test_docs.py."""

import re
import subprocess


def run(command, shown=""):
    """The command must fail if `shown` has an error, and print that text if there is any."""
    process = subprocess.run(
        ["bash", "-eo", "pipefail", "-c", command],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    )
    report = f"$ {command}\n{process.stdout}"
    assert (process.returncode != 0) == ("error:" in shown), report
    if shown:
        parts = [r"\s+".join(map(re.escape, part.split())) for part in shown.split("...")]
        # Each gap takes the nearest match and keeps it, so a mismatch is found quickly.
        pattern = parts[0] + "".join(f"(?>.*?{part})" for part in parts[1:] if part)
        pattern += "" if parts[-1] else ".*"
        assert re.fullmatch(pattern, process.stdout.strip(), re.DOTALL), (
            f"{report}\nis not\n{shown}"
        )
