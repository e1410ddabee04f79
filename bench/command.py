"""Runs the `dbdp` command. DBDP names it; the default is target/release/dbdp."""

import os
import subprocess

# The exit statuses that come with a value: the tolerance was reached, or it was not.
SOLVED = (0, 3)
# The exit status of bad input.
REFUSED = 2
PROGRAM = os.environ.get("DBDP", "target/release/dbdp")


def dbdp(*arguments: object, seconds: float) -> subprocess.CompletedProcess[str]:
    """Asks for JSON. Raises `subprocess.TimeoutExpired` after so many seconds."""
    command = [PROGRAM, *map(str, arguments), "--json"]
    return subprocess.run(command, capture_output=True, text=True, timeout=seconds)
