#!/usr/bin/env python3
"""Check the solver's error bars against known answers. Prints a Markdown table and a verdict.

On the catalogue, it exits 1 unless all of these hold: the bars cover the truth in 90% of runs; no
true error is above three bars; the median bar is at most ten times the root-mean-square true error,
or below a tenth of the tolerance; and a run that reached its tolerance has u within 1.5 tolerances,
where u is known.

With --random, problems are drawn from a grammar, and classical solvers give their truths. It exits 1
unless the bars cover the truth in 93% of them, no error is above three bars, every problem gets a
value, and the median of bar / error is at most ten. Each truth's own doubt is allowed for.
"""

import argparse
import sys
from pathlib import Path
from statistics import fmean, median

import reference
from random_problems import calibration
from score import score_named

COLUMNS = [
    "Problem",
    "Tolerance",
    "Reached",
    "Covered",
    "Worst error / bar",
    "Median bar",
    "RMS error",
    "Worst u",
    "Median seconds",
    "Faults",
]


def summary(name: str, tolerance: float, runs: list[dict]) -> tuple[list[str], list[str]]:
    """The cells of one row of the table, and the rules that it breaks."""
    size = abs(runs[0]["true_value"])
    ratio = max(
        max(run["value_error"] * size - run["doubt"], 0) / max(run["error_bar"], 1e-300) for run in runs
    )
    bar = median(run["error_bar"] for run in runs) / size
    error = fmean(run["value_error"] ** 2 for run in runs) ** 0.5
    u = max((run["u"] for run in runs if run["reached"] and "u" in run), default=None)
    rules = {
        "bar too narrow": ratio > 3,
        "bar too wide": bar > 10 * error and bar >= tolerance / 10,
        "u off": u is not None and u > 1.5 * tolerance,
    }
    faults = [fault for fault, is_broken in rules.items() if is_broken]
    counts = [f"{sum(run[key] for run in runs)}/{len(runs)}" for key in ("reached", "covered")]
    errors = [f"{bar:.1e}", f"{error:.1e}", "" if u is None else f"{u:.1e}"]
    seconds = median(run["seconds"] for run in runs)
    return [
        name,
        f"{tolerance:g}",
        *counts,
        f"{ratio:.2f}",
        *errors,
        f"{seconds:.2f}",
        ", ".join(faults),
    ], faults


def on_catalogue(options: argparse.Namespace) -> bool:
    print("|", " | ".join(COLUMNS), "|\n" + "|---" * len(COLUMNS) + "|")
    covered, faults = [], []
    for name in options.problems:
        for tolerance in options.tolerances:
            settings = [
                ["--quiet", "--tolerance", str(tolerance), "--seed", str(seed)]
                for seed in range(options.seeds)
            ]
            try:
                runs = [score_named(name, setting) for setting in settings]
                cells, broken = summary(name, tolerance, runs)
            except RuntimeError as failure:
                runs, broken = [], [str(failure)]
                cells = [name, f"{tolerance:g}", *[""] * (len(COLUMNS) - 3), *broken]
            print("|", " | ".join(cells), "|", flush=True)
            covered += [run["covered"] for run in runs]
            faults += broken
    is_calibrated = not faults and fmean(covered) >= 0.9
    print(f"\n{'Calibrated' if is_calibrated else 'Not calibrated'}: the bars cover the truth in", end=" ")
    print(f"{sum(covered)} of {len(covered)} runs (90% needed), with {len(faults)} faults.")
    return is_calibrated


def on_random_problems(options: argparse.Namespace) -> bool:
    settings = ["--budget", str(options.budget)]
    if options.value_tolerance is not None:
        settings += ["--value-tolerance", str(options.value_tolerance)]
    numbers = options.only or list(range(options.random))
    return calibration.calibrate(
        options.seed, numbers, settings, options.jobs, options.keep, lists_all=bool(options.only)
    )


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def number_list(text: str) -> list[int]:
    return [int(number) for number in text.split(",")]


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    catalogue = parser.add_argument_group("the catalogue")
    catalogue.add_argument(
        "--problems", nargs="+", choices=reference.ANSWERS, default=list(reference.ANSWERS), metavar="NAME"
    )
    catalogue.add_argument("--tolerances", nargs="+", type=float, default=[1e-2, 3e-3])
    catalogue.add_argument("--seeds", type=int, default=5, help="how many, counted from 0")
    drawn = parser.add_argument_group("random problems")
    drawn.add_argument(
        "--random", type=positive, metavar="N", help="how many; problem I is the same for any N"
    )
    drawn.add_argument("--seed", type=int, default=0, help="of the problems")
    drawn.add_argument("--budget", type=float, default=1, help="of each solve; 1 by default")
    drawn.add_argument("--value-tolerance", type=float, metavar="E", help="of each solve")
    drawn.add_argument("--jobs", type=positive, default=1, help="solves side by side, on one thread each")
    drawn.add_argument("--only", type=number_list, metavar="I,J", help="solve and list only these problems")
    drawn.add_argument("--keep", type=Path, metavar="DIR", help="write the problem files there")
    options = parser.parse_args()
    is_random = options.random or options.only
    unused = (
        ("problems", "tolerances", "seeds")
        if is_random
        else ("seed", "budget", "value_tolerance", "jobs", "keep")
    )
    for name in unused:
        if getattr(options, name) != parser.get_default(name):
            parser.error(
                f"--{name.replace('_', '-')} has no effect {'with' if is_random else 'without'} --random"
            )
    return on_random_problems(options) if is_random else on_catalogue(options)


if __name__ == "__main__":
    sys.exit(not main())
