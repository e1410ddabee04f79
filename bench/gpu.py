#!/usr/bin/env python3
"""Check the catalogue on a GPU, and race the JAX programs on the same card.

    gpu.py [catalogue] [race]

`cargo xtask gpu` builds what it needs, and names it in DBDP and WARM_TIME. Start-up and
compilation are left out on both sides. Exits 1 if a problem misses its accuracy.
"""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from statistics import median

from score import QUARTERS, score_named

TOLERANCES = [3e-2, 2e-2, 1.4e-2, 1e-2, 7e-3, 5e-3, 3e-3, 2e-3, 1.4e-3, 1e-3, 7e-4, 5e-4]
SEEDS = range(3)
# The rival, and how many times faster we aim to be.
RACES = [("baseline_jax.py two-wells --steps 40 --iterations 1200", 20), ("prototype_jax.py two-wells", 2)]
# The most that each error may be, at the default tolerance or else at a tighter one.
ACCURACY: dict[str, dict[str, float]] = {
    "allen-cahn": {"value_error": 2e-3},
    "american-curve": {"value_error": 3e-3},
    "american-put": {"value_error": 3e-3},
    "anderson": {"u": 3e-3, "z": 1.5e-2},
    "burgers": {"value_error": 2e-3},
    "forward-curve": {"u": 3e-3, "z": 2e-2},
    "galerkin-heat": {"u": 4e-4, "z": 7e-4},
    "heat-control": {"u": 3e-3, "z": 1e-2},
    "heat-jumps": {"u": 5e-3, "z": 2e-2},
    "hjb-100": {"value_error": 1e-3},
    "hpw-bounded": {"value_error": 1e-3},
    "hpw-unbounded": {"value_error": 3e-3},
    "long-rod": {"value_error": 5e-3},
    "two-wells": {"u": 3e-3, "z": 1e-2},
    "wave": {"u": 3e-3, "z": 1.5e-2},
}
ON_GPU = ["--quiet", "--device", "cuda"]


def is_accurate(name: str) -> bool:
    for tolerance in ("3e-3", "1e-3", *(["2e-4"] if name == "galerkin-heat" else [])):
        row = score_named(name, [*ON_GPU, "--tolerance", tolerance])
        is_met = all(row[key] <= most for key, most in ACCURACY[name].items())
        found = ", ".join(
            f"{key} {row[key]:.1e} (at most {most:.1e})" for key, most in ACCURACY[name].items()
        )
        verdict = "met" if is_met else "MISSED"
        print(f"{name} at {tolerance}: {verdict}, {found}, {row['seconds']:.1f} s\n", end="", flush=True)
        if is_met:
            return True
    return False


def catalogue() -> bool:
    with ThreadPoolExecutor(4) as pool:
        return False not in list(pool.map(is_accurate, ACCURACY))


@cache
def errors(modes: int, tolerance: float) -> list[float]:
    """The medians over the seeds of the errors in u and in z."""
    options = [*ON_GPU, "--set", f"space.modes={modes}", "--tolerance", str(tolerance), "--seed"]
    with ThreadPoolExecutor() as pool:
        runs = list(pool.map(lambda seed: score_named("two-wells", [*options, str(seed)], QUARTERS), SEEDS))
    return [median(run[key] for run in runs) for key in "uz"]


def warm_seconds(modes: int, tolerance: float, device: str) -> float:
    settings = [f"space.modes={modes}", f"solver.tolerance={tolerance}", f'solver.device="{device}"']
    command = [os.environ["WARM_TIME"], "two-wells", *settings]
    return median(float(subprocess.check_output([*command, f"solver.seed={seed}"])) for seed in SEEDS)


def race(rival: str, modes: int, goal: int) -> str:
    command = [sys.executable, *rival.split(), "--modes", str(modes)]
    theirs = json.loads(subprocess.check_output(command, cwd=Path(__file__).parent))
    what = f"{rival} --modes {modes}: u {theirs['u']:.1e}, z {theirs['z']:.1e} in {theirs['seconds']:.2f} s"
    for tolerance in TOLERANCES:
        u, z = errors(modes, tolerance)
        if u <= theirs["u"] and z <= theirs["z"]:
            gpu, cpu = (warm_seconds(modes, tolerance, device) for device in ("cuda", "cpu"))
            return (
                f"{what}\n  dbdp at tolerance {tolerance}: u {u:.1e}, z {z:.1e} in {gpu:.3f} s,"
                f" {theirs['seconds'] / gpu:.1f} times as fast (goal {goal}); {cpu:.3f} s on the processor"
            )
    return f"{what}\n  dbdp does not match it"


if __name__ == "__main__":
    parts = sys.argv[1:] or ["catalogue", "race"]
    passes = "catalogue" not in parts or catalogue()
    for modes in (32, 1024) if "race" in parts else ():
        for rival, goal in RACES:
            print(race(rival, modes, goal), flush=True)
    sys.exit(not passes)
