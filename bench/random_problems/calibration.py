"""Solves random problems with the `dbdp` command, and reports on its error bars."""

import json
import subprocess
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median

from command import SOLVED, dbdp
from random_problems.problem import Problem, problem
from random_problems.verdict import Answer, Tally

# Far more than a small budget takes: it only ends a solve that hangs.
MOST_SECONDS = 600

COLUMNS = ["Family", "Problems", "With a value", "Status 0", "Covered", "Worst error / bar"]
COLUMNS += ["Median bar / error", "Median relative bar", "Median relative error", "Median seconds"]


@dataclass(frozen=True)
class Run:
    problem: Problem
    status: int | None
    seconds: float
    answer: Answer | None
    message: str

    def __str__(self) -> str:
        problem, answer = self.problem, self.answer
        found = (
            f"{answer.value:.9g} ± {answer.bar:.2g}, {answer.bars_off:.3g} bars off"
            if answer
            else self.message
        )
        return (
            f"{problem.number} {problem.family} ({', '.join(problem.ingredients)}): {found};"
            f" truth {problem.truth.value:.9g} ± {problem.truth.doubt:.2g},"
            f" status {self.status}, {self.seconds:.1f} s"
        )


def calibrate(
    seed: int, numbers: list[int], settings: list[str], jobs: int, keep: Path | None, lists_all: bool
) -> bool:
    """Prints the problems that are not covered, or all, then a table and the verdict."""
    runs = []
    with tempfile.TemporaryDirectory() as scratch, ProcessPoolExecutor(jobs) as pool:
        folder = keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        options = [*settings, "--threads", "1"] if jobs > 1 else settings
        for run in pool.map(partial(_solve, seed=seed, options=options, folder=folder), numbers):
            runs.append(run)
            if lists_all or not run.answer or run.answer.bars_off > 1:
                print(run, flush=True)

    print("\n|", " | ".join(COLUMNS), "|\n" + "|---" * len(COLUMNS) + "|")
    for family in dict.fromkeys(run.problem.family for run in runs):
        print(_row(family, [run for run in runs if run.problem.family == family]))
    print(_row("all", runs))

    rules = Tally.of([run.answer for run in runs]).rules()
    print(f"\n{sum(run.problem.redraws for run in runs)} draws were set aside for a doubtful truth.")
    print(f"{sum(run.status == 0 for run in runs) / len(runs):.0%} reached the tolerance (status 0).")
    print("Calibrated:" if all(rules.values()) else "Not calibrated:")
    for finding, holds in rules.items():
        print(f"  {'ok    ' if holds else 'FAILED'} {finding}")
    return all(rules.values())


def _solve(number: int, seed: int, options: list[str], folder: Path) -> Run:
    drawn, file = problem(seed, number), folder / f"{seed}-{number}.toml"
    heading = f"# {drawn.family}: {', '.join(drawn.ingredients)}\n"
    file.write_text(
        f"{heading}# u(0, start) is {drawn.truth.value!r}, to {drawn.truth.doubt:.2g}.\n{drawn.text}"
    )
    began = time.perf_counter()
    try:
        run = dbdp("solve", file, "--quiet", *options, seconds=MOST_SECONDS)
    except subprocess.TimeoutExpired:
        return Run(drawn, None, MOST_SECONDS, None, "out of time")
    seconds, reply = time.perf_counter() - began, json.loads(run.stdout) if run.returncode in SOLVED else {}
    # JSON has null for a number that is not finite.
    value, bar = reply.get("value"), reply.get("error")
    answer = None if value is None or bar is None else Answer(value, bar, drawn.truth)
    return Run(drawn, run.returncode, seconds, answer, " ".join(run.stderr.split())[:300])


def _row(name: str, runs: list[Run]) -> str:
    tally = Tally.of([run.answer for run in runs])
    cells = [name, tally.problems, tally.answered, sum(run.status == 0 for run in runs), tally.covered]
    cells += [f"{tally.worst_bars_off:.3g}", f"{tally.bar_per_error:.1f}"]
    cells += [
        f"{tally.relative_bar:.1e}",
        f"{tally.relative_error:.1e}",
        f"{median(run.seconds for run in runs):.2f}",
    ]
    return f"| {' | '.join(map(str, cells))} |"
