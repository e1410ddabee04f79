#!/usr/bin/env python3
"""Every feature at a usual size and at ten times that, through the libraries and the command.

    cargo xtask bench growth

A row fails if its time grows more than three times faster than its job. That leaves room for
logarithms, and for data that no longer fits in a cache.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

HEADING = "| What | Size | Seconds | At ten times | Growth | The job's |\n|---|---|---|---|---|---|"


@dataclass
class Row:
    what: str
    size: int
    unit: str
    power: int
    seconds: list[float]

    @property
    def growth(self) -> float:
        return self.seconds[1] / self.seconds[0]

    @property
    def is_met(self) -> bool:
        return bool(self.growth <= 3 * 10**self.power)

    def __str__(self) -> str:
        growth = f"{self.growth:.1f}" + ("" if self.is_met else ", too fast")
        cells = [self.what, f"{self.size:,} {self.unit}", *(f"{s:.2g}" for s in self.seconds), growth]
        return f"| {' | '.join(cells)} | {10**self.power} |"


def seconds(command: str, folder: str) -> float:
    """The best of three runs of a `dbdp` command, or one if it is long. Its output is dropped."""
    program = Path(os.environ.get("DBDP", "target/release/dbdp")).resolve()

    def once() -> float:
        began = time.perf_counter()
        run = subprocess.run(
            [program, *command.split()], cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
        )
        if run.returncode not in (0, 3):
            raise RuntimeError(f"dbdp {command}: {run.stderr.decode()}")
        return time.perf_counter() - began

    first = once()
    return first if first > 2 else min(first, once(), once())


def commands(folder: str) -> Iterator[Row]:
    def row(command: str, size: int, unit: str, power: int = 1, before: Callable = lambda _: None) -> Row:
        times = []
        for count in (size, 10 * size):
            before(count)
            overwrite = " --overwrite" if "--out" in command else ""
            times.append(seconds(re.sub(r"\bN\b", str(count), command) + overwrite, folder))
        return Row(f"`{command}`", size, unit, power, times)

    def states(count: int) -> None:
        x = np.random.default_rng(0).normal(0, 0.3, (count, 32)) / np.arange(1, 33)
        np.save(f"{folder}/x.npy", x)
        np.savetxt(f"{folder}/x.csv", x, delimiter=",")

    yield row("list", 1, "start", 0)
    for name in ("two-wells", "burgers", "anderson", "wave"):
        yield row(f"solve {name} --budget 0 --set space.modes=N", 45, "modes")
    for name, size in [("hjb-100", 100), ("boundary-heat", 24), ("long-rod", 400), ("fitzhugh-nagumo", 16)]:
        yield row(f"solve {name} --budget 0 --set space.modes=N", size, "modes")
    yield row("solve two-wells-square --budget 0 --set space.modes=[N,16]", 16, "rows")
    yield row("solve max-call --budget 0 --set space.modes=N", 10, "assets")
    yield row("solve kuramoto --budget 0 --set dynamics.horizon=N", 2, "time units")
    yield row("solve heat-control --budget 0 --sensitivities --set space.modes=N", 32, "modes")
    yield row("simulate patches --paths 64 --set space.modes=[N,25]", 25, "rows")
    yield row("solve two-wells --budget 0 --steps=N", 30, "steps")
    yield row("solve two-wells --budget 0 --samples=N", 8192, "samples")
    yield row("solve two-wells --budget 0 --set space.modes=N --out big", 100, "modes")
    yield row("converge heat-control --set space.modes=N", 45, "modes")
    seconds("solve two-wells --out run --overwrite", folder)
    for options in (
        "--coefficients x.npy --out y.npy",
        "--coefficients x.csv --out y.csv",
        "--coefficients x.npy --json",
        "--values x.npy --gradient --control --grid 65 --out y.npy",
    ):
        yield row(f"eval run --time 0.3 {options}", 20_000, "states", before=states)
    for options in ("", " --out y.npy", " --out y.csv"):
        yield row(f"simulate allen-cahn --paths=N{options}", 500, "paths")
    yield row("simulate run --steps=N", 100, "steps")
    yield row("simulate run --controlled --paths=N", 10_000, "paths")
    yield row("diagnose run --paths=N", 1024, "paths")


def rows() -> Iterator[Row]:
    library = subprocess.check_output([os.environ.get("XTASK", "target/release/xtask"), "time", "growth"])
    yield from (Row(**row) for row in json.loads(library))
    with tempfile.TemporaryDirectory() as folder:
        yield from commands(folder)


def report() -> int:
    """Prints the table, and returns the number of rows that fail."""
    print(HEADING)
    missed = 0
    for row in rows():
        print(row, flush=True)
        missed += not row.is_met
    return missed


if __name__ == "__main__":
    sys.exit(report() > 0)
