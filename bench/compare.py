#!/usr/bin/env python3
"""Every comparison of docs/performance.md, side by side. Leave the machine idle.

    cargo xtask bench                  all rows
    cargo xtask bench step simulate    only these

Prints Markdown tables, and exits 1 if a goal is missed.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from statistics import median

import baseline_jax
import eval_jax
import growth
import planes
import plants
import prototype_control
import prototype_field
import race
import simulate_jax
from score import dbdp, score_named


@dataclass
class Row:
    what: str
    ours: float
    theirs: float
    goal: float
    unit: str = "s"

    @property
    def is_met(self) -> bool:
        return self.theirs >= self.goal * self.ours

    def __str__(self) -> str:
        sizes = [f"{size:.3g} {self.unit}" for size in (self.ours, self.theirs)]
        cells = [
            self.what,
            *sizes,
            f"{self.theirs / self.ours:.3g}",
            f"{self.goal:g}",
            "yes" if self.is_met else "no",
        ]
        return f"| {' | '.join(cells)} |"


def library(*arguments: object) -> dict[str, float]:
    """The median of three runs of a job of `xtask time`, or one run if it is long."""
    command = [os.environ.get("XTASK", "target/release/xtask"), "time", *map(str, arguments)]
    runs = [json.loads(subprocess.check_output(command))]
    runs += [json.loads(subprocess.check_output(command)) for _ in range(2 if runs[0]["seconds"] < 1 else 0)]
    return sorted(runs, key=lambda run: run["seconds"])[len(runs) // 2]


def races() -> Iterator[Row]:
    for program, arguments, goal in race.RACES:
        yield Row(*race.run(program, arguments), goal)


def fields() -> Iterator[Row]:
    for name, theirs in [
        ("domains", prototype_field.solve(plants.domains())),
        (
            "double-wells",
            prototype_field.solve(plants.double_wells(), steps=200, epochs=2, reach=3, rounds=3),
        ),
    ]:
        # The solver holds z to ten times its tolerance, and then u to that tolerance too.
        ours = dbdp("solve", name, "--quiet", "--tolerance", theirs["z"] / 10)
        z = ours["errors"]["z"]["total"]
        what = f"{name} to z {theirs['z']:.1%} (ours {z:.1%}), against `prototype_field.py`"
        yield Row(what, ours["seconds"] if z <= theirs["z"] else float("inf"), theirs["seconds"], 10)


def control() -> Iterator[Row]:
    theirs = prototype_control.solve()
    with tempfile.TemporaryDirectory() as folder:
        ours = dbdp("solve", "burgers-actuator", "--quiet", "--value-tolerance", 1e-3, "--out", folder)
        cost = dbdp("simulate", folder, "--controlled", "--paths", 64)["cost"]
    what = (
        f"burgers-actuator to the cost {theirs['cost']:.4f} (ours {cost:.4f}), against `prototype_control.py`"
    )
    yield Row(what, ours["seconds"] if cost <= 1.001 * theirs["cost"] else float("inf"), theirs["seconds"], 5)


def step() -> Iterator[Row]:
    peak = library("peak")["flops"]
    for batch, modes, width, iterations, goal in [
        (256, 16, 32, 2000, 2),
        (512, 64, 64, 500, 2),
        (2048, 256, 256, 20, 1),
    ]:
        sizes = f"--batch {batch} --modes {modes} --width {width} --iterations {iterations}"
        theirs = baseline_jax.solve(baseline_jax.options(f"two-wells --steps 4 --first 1 {sizes}".split()))
        ours = library("step", batch, modes, width, iterations)
        # The next network forwards, and this one forwards and twice backwards, bar its inputs' gradient.
        share = 2 * batch * width * (7 * modes + 4 * width) / ours["seconds"] / peak
        what = (
            f"A training step at batch {batch}, {modes} modes, width {width} "
            f"({share:.0%} of {peak / 1e9:.0f} GFLOP/s), against the baseline's"
        )
        yield Row(what, 1e3 * ours["seconds"], 1e3 * theirs["seconds"] / (4 * iterations), goal, "ms")


def many_modes() -> Iterator[Row]:
    few, many = (
        score_named("two-wells", ["--quiet", "--set", f"space.modes={modes}"]) for modes in (32, 1024)
    )
    yield Row(
        f"two-wells at 1,024 modes (u {many['u']:.1e}), against 32 (u {few['u']:.1e})",
        many["seconds"],
        few["seconds"],
        1 / 20,
    )
    yield Row("Its memory, against the limit", many["peak_mb"], 1024, 1, "MB")


def hjb() -> Iterator[Row]:
    theirs, ours = race.rival(*race.RACES[1][:2])["seconds"], float("inf")
    for tolerance in race.TOLERANCES:
        runs = [
            score_named("hjb-100", ["--quiet", "--tolerance", str(tolerance), "--seed", str(seed)])
            for seed in range(3)
        ]
        if max(run["value_error"] for run in runs) <= 1e-3:
            ours = median(run["seconds"] for run in runs)
            break
    yield Row("hjb-100 to 0.1% on three seeds, against the baseline on two-wells", ours, theirs, 10)


def threads() -> Iterator[Row]:
    def seconds(samples: int, count: int) -> float:
        sizes = f"--steps 64 --width 24 --budget 0 --samples {samples} --threads {count}"
        return dbdp("solve", "two-wells", "--quiet", *sizes.split())["seconds"]

    samples = 1 << 16
    while (two := seconds(samples, 2)) < 10:
        samples *= 2
    yield Row(
        f"two-wells with {samples:,} samples on two threads, against one", two, seconds(samples, 1), 1.7
    )
    one, two = (
        median(dbdp("solve", "domains", "--quiet", "--threads", count)["seconds"] for _ in range(3))
        for count in (1, 2)
    )
    yield Row("domains on two threads, against one", two, one, 1.8)


def check_law(ours: float, theirs: float) -> None:
    if abs(ours / theirs - 1) > 0.05:
        raise RuntimeError(f"the two programs simulate different laws, with the energies {ours} and {theirs}")


def simulate() -> Iterator[Row]:
    for modes, steps in [(32, 100), (1024, 20)]:
        ours = library("simulate", "allen-cahn", modes, 10_000, steps)
        theirs = simulate_jax.simulate(modes, 10_000, steps)
        check_law(ours["energy"], theirs["energy"])
        yield Row(
            f"10,000 paths of allen-cahn, {modes} modes, {steps} steps, against JAX",
            ours["seconds"],
            theirs["seconds"],
            2,
        )


def on_planes() -> Iterator[Row]:
    for plane, points, paths in product((planes.PATCHES, planes.VORTICES), (64, 256), (1, 256)):
        rivals = [("exponax", planes.by_exponax(plane, points, paths), 2)]
        if plane is planes.PATCHES:
            rivals.append(("py-pde", planes.by_py_pde(points, paths), 5))
        for rival, theirs, goal in rivals:
            ours = library("simulate", plane.name, plane.modes(points), paths, theirs.our_steps)
            if theirs.energy is not None and paths > 1:
                check_law(ours["energy"], theirs.energy)
            what = f"{plane.name} at {points}², {paths} at once, {theirs.our_steps} steps, against {rival}"
            yield Row(what, ours["seconds"], theirs.seconds, goal)


def evaluate() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        width = dbdp("solve", "two-wells", "--quiet", "--out", folder)["sizes"]["width"]
        ours, theirs = library("eval", folder, 1_000_000), eval_jax.evaluate(Path(folder), 1_000_000)
    what = f"u and z of two-wells at a million states, width {width}, against JAX"
    yield Row(what, ours["seconds"], theirs["seconds"], 2)
    yield Row(
        "The same, with JAX given the features and making no z", ours["seconds"], theirs["layer_seconds"], 1
    )


ROWS = {
    "race": races,
    "fields": fields,
    "control": control,
    "step": step,
    "modes": many_modes,
    "hjb": hjb,
    "threads": threads,
    "simulate": simulate,
    "planes": on_planes,
    "eval": evaluate,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    choices = [*ROWS, "growth"]
    parser.add_argument("rows", nargs="*", metavar="ROW", help=", ".join(choices))
    names = parser.parse_args().rows or choices
    if unknown := set(names) - set(choices):
        parser.error(f"there is no row {unknown.pop()}; choose from {', '.join(choices)}")
    missed = 0
    if rivalled := [name for name in names if name in ROWS]:
        print("| What | Ours | Other | Other / ours | Goal | Met |\n|---|---|---|---|---|---|")
    for name in rivalled:
        for row in ROWS[name]():
            print(row, flush=True)
            missed += not row.is_met
    if "growth" in names:
        print()
        missed += growth.report()
    sys.exit(missed > 0)
