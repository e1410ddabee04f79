"""Times the daily loop through the Python package: a feedback, many states, tightening and a sweep.

XTASK names the `xtask` program, which times the Rust side. Solves are timed by the processor, on one thread.
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
import timeit
from collections.abc import Callable
from functools import partial

import numpy as np

import dbdp

CALLS, STATES = 20_000, 1_000_000

# Each problem, with a tolerance and a tighter one.
TIGHTENED = [
    ("heat-control", 1e-3, 3e-4),
    ("two-wells", 1e-3, 3e-4),
    ("wave", 2e-3, 7e-4),
    ("burgers", 4e-3, 1.5e-3),
    ("hjb-100", 3e-3, 1e-3),
]

solve = partial(dbdp.solve, threads=1, progress=False)


def processor_seconds(work: Callable[[], object]) -> float:
    return timeit.timeit(work, timer=time.process_time, number=1)


def one_state(name: str) -> None:
    solution = solve(name)
    x, rng = solution.problem.start, np.random.default_rng(0)

    def sweep_of_times() -> float:
        times = (solution.problem.horizon * rng.random(CALLS)).tolist()
        return processor_seconds(lambda: [solution.control(t, x) for t in times]) / CALLS * 1e6

    first, later = sweep_of_times(), sweep_of_times()
    times = solution.problem.horizon * rng.random(500)
    exact = np.array([solution.control(t, [x])[0] for t in times])
    miss = np.abs([solution.control(t, x) for t in times] - exact).max() / np.abs(exact).max()
    print(f"{name}: {later:.1f} µs a call, {first:.1f} in the first {CALLS} calls, off by {miss:.0e}")


def many_states() -> None:
    solution = solve("two-wells")
    x = np.random.default_rng(0).normal(size=(STATES, 32)) * 0.3 / np.arange(1, 33) + solution.problem.start
    with tempfile.TemporaryDirectory() as folder:
        solution.save(folder)
        command = [os.environ.get("XTASK", "target/release/xtask"), "time", "control", folder, str(STATES)]
        rust, python = [], []
        for _ in range(5):
            rust.append(json.loads(subprocess.check_output(command))["seconds"])
            python += timeit.repeat(lambda: solution.control(0.0, x), number=1, repeat=3)
    print(f"control at {STATES} states, by the clock: Python {min(python):.4f} s, Rust {min(rust):.4f} s")


def tightening() -> None:
    for name, loose, tight in TIGHTENED:
        onward, afresh = (
            sum(
                processor_seconds(partial(solve, start, tolerance=tight, seed=seed))
                for seed, start in enumerate(starts)
            )
            for starts in ([solve(name, tolerance=loose, seed=seed) for seed in range(3)], [name] * 3)
        )
        print(f"{name} from {loose} to {tight}: {onward / 3:.2f} s, and afresh {afresh / 3:.2f} s")


def sweep(problem: str, key: str, values: list[str]) -> None:
    together = processor_seconds(lambda: print(dbdp.sweep(problem, key, values, threads=1, progress=False)))
    apart = processor_seconds(lambda: [solve(problem, set={key: value}) for value in values])
    print(f"{problem}: a sweep takes {together:.1f} s, and {len(values)} solves {apart:.1f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("row", choices=["feedback", "states", "tighten", "sweep"])
    parser.add_argument("words", nargs="*", help="problems for `feedback`; PROBLEM KEY VALUE... for `sweep`")
    arguments = parser.parse_args()
    match arguments.row, arguments.words:
        case "feedback", names:
            for name in names or ["heat-control", "two-wells", "wave", "hjb-100"]:
                one_state(name)
        case "states", []:
            many_states()
        case "tighten", []:
            tightening()
        case "sweep", [problem, key, *values]:
            sweep(problem, key, values)
        case _:
            parser.error("these words do not suit that row")


if __name__ == "__main__":
    main()
