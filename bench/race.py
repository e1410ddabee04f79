#!/usr/bin/env python3
"""Time to equal accuracy, side by side. Takes about five minutes; leave the machine idle.

Each rival runs once. `dbdp` then runs at ever smaller tolerances until the medians of three
seeds match the rival's errors in both u and z. Its time is the whole process. The rival's
leaves out start-up and compilation. Exits 1 if a ratio is below its goal.
"""

import sys
from functools import cache
from statistics import median
from types import ModuleType

import baseline_jax
import prototype_jax
from score import QUARTERS, score_named

TOLERANCES = [3e-2, 2e-2, 1.4e-2, 1e-2, 7e-3, 5e-3, 3e-3, 2e-3, 1.4e-3, 1e-3, 7e-4, 5e-4, 3e-4, 2e-4, 1e-4]
# The rival, its arguments, and how many times faster we must be.
RACES = [
    (baseline_jax, "heat-control --steps 80 --iterations 600", 100),
    (baseline_jax, "two-wells --steps 40 --iterations 1200", 100),
    (prototype_jax, "two-wells", 2),
    (prototype_jax, "two-wells --steps 32 --samples 65536 --batch 512 --chaos 7 --skip 32", 2),
]


def seconds_to_match(problem: str, theirs: dict[str, float]) -> float:
    for tolerance in TOLERANCES:
        runs = [
            score_named(problem, ["--quiet", "--tolerance", str(tolerance), "--seed", str(seed)], QUARTERS)
            for seed in range(3)
        ]
        u, z, seconds = (median(run[key] for run in runs) for key in ("u", "z", "seconds"))
        if u <= theirs["u"] and z <= theirs["z"]:
            return seconds
        if seconds > theirs["seconds"]:
            break
    return float("inf")


@cache
def rival(program: ModuleType, arguments: str) -> dict[str, float]:
    return program.solve(program.options(arguments.split()))


def run(program: ModuleType, arguments: str) -> tuple[str, float, float]:
    """What was raced, our seconds and the rival's."""
    theirs = rival(program, arguments)
    what = f"To u {theirs['u']:.1e} and z {theirs['z']:.1e}, against `{program.__name__}.py {arguments}`"
    return what, seconds_to_match(arguments.split()[0], theirs), theirs["seconds"]


if __name__ == "__main__":
    missed = 0
    for program, arguments, goal in RACES:
        what, ours, theirs = run(program, arguments)
        print(
            f"{what}: {ours:.2f} s and {theirs:.1f} s, {theirs / ours:.1f} times faster (goal {goal})",
            flush=True,
        )
        missed += theirs < goal * ours
    sys.exit(missed > 0)
