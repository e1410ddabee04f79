#!/usr/bin/env python3
"""Check the solver's error bars against the known answers of the catalogue.

Prints a Markdown table and a verdict, and exits 1 unless all of these hold:
the bars cover the truth in 90% of runs; no true error is above three bars; the median bar is at
most ten times the root-mean-square true error, or below a tenth of the tolerance; and a run that
reached its tolerance has u within 1.5 tolerances, where u is known.
"""

import argparse
import sys
from statistics import fmean, median

import reference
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


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "--problems", nargs="+", choices=reference.ANSWERS, default=list(reference.ANSWERS), metavar="NAME"
    )
    parser.add_argument("--tolerances", nargs="+", type=float, default=[1e-2, 3e-3])
    parser.add_argument("--seeds", type=int, default=5, help="how many, counted from 0")
    options = parser.parse_args()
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


if __name__ == "__main__":
    sys.exit(not main())
