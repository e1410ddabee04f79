#!/usr/bin/env python3
"""Run a file of cases, cases.toml by default, through `dbdp solve`. Exits 1 if any fails."""

import json
import os
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path


def fault(case: dict) -> str | None:
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch, "problem.toml")
        file.write_text(case["problem"])
        try:
            run = subprocess.run(
                [os.environ.get("DBDP", "target/release/dbdp"), "solve", file, "--json"],
                capture_output=True,
                text=True,
                timeout=300,
            )
        except subprocess.TimeoutExpired:
            return "no answer in 300 s"
    if (
        run.returncode not in ([0, 3] if "value" in case else [case["status"]])
        or case.get("names", "") not in run.stderr
    ):
        return f"exit status {run.returncode}: {run.stderr.strip()[-200:]!r}"
    if "value" in case:
        value = json.loads(run.stdout)["value"]
        if not abs(value - case["value"]) <= case.get("within", 0.005 * abs(case["value"])):
            return f"{value}, not {case['value']}"
    return None


if __name__ == "__main__":
    cases = tomllib.loads(
        Path(sys.argv[1] if len(sys.argv) > 1 else Path(__file__).parent / "cases.toml").read_text()
    )
    failed = 0
    for name, case in cases.items():
        why = fault(case)
        failed += why is not None
        print(f"{name}: {why or 'ok'}", flush=True)
    print(f"{len(cases) - failed} passed, {failed} failed")
    sys.exit(failed > 0)
