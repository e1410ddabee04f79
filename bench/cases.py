#!/usr/bin/env python3
"""Run files of cases through `dbdp solve`, and judge each answer by its own error bar.

A case has `problem` (the text), `file` (beside the file of cases) or `catalogue` (a name), and:

    options   more arguments for `dbdp solve`
    value     the truth, known to within `doubt`
    at_most   the lowest cost known, where the truth is not
    bar       the widest error bar that is of use, and the furthest that the value may be from the
              truth; by default 1% of it. If the default tolerance is met with a wider error bar,
              the case is run again with `--value-tolerance`.
    at_once   the value must be within `bar` of the truth before any such second run
    extreme   an error bar of any width, or a refusal, is enough
    reached   the run must end with status 0
    feedback  the true cost of the feedback must be within 0.1% of the truth, and agree with the value
    seconds   the goal on two cores, 20 by default; only three times that fails
    status    the run must fail with this status, and its message must hold `names`

Each case is `ok`, `WRONG` (more than three error bars off), `short` (not sharp enough), `slow` or
`failed`. Exits 1 unless all are ok. DBDP names the command; the default is target/release/dbdp.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
import time
import tomllib
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from command import REFUSED, SOLVED, dbdp

MOST_BARS_OFF = 3
# Shares of the truth. A truth without a `doubt` has at least six digits.
DEFAULT_BAR, DEFAULT_DOUBT, FEEDBACK_SLACK = 0.01, 2e-6, 1e-3
# The solver's tolerance is a share of its own value, which may be above the truth.
TOLERANCE_MARGIN = 0.9
FEEDBACK_PATHS, FEEDBACK_SECONDS = 2000, 600


class Finding(NamedTuple):
    verdict: str
    figures: str


@dataclass(frozen=True, kw_only=True)
class Case:
    problem: str | None = None
    file: str | None = None
    catalogue: str | None = None
    options: str = ""
    value: float | None = None
    at_most: float | None = None
    doubt: float | None = None
    bar: float | None = None
    at_once: bool = False
    extreme: bool = False
    reached: bool = False
    feedback: bool = False
    seconds: float = 20
    status: int | None = None
    names: str = ""

    @property
    def truth(self) -> float:
        truth = self.at_most if self.value is None else self.value
        if truth is None:
            raise ValueError("a case needs `value`, `at_most` or `status`")
        return truth

    @property
    def widest_bar(self) -> float:
        return DEFAULT_BAR * abs(self.truth) if self.bar is None else self.bar

    def miss(self, value: float) -> float:
        """A cost below the lowest known is no miss."""
        return value - self.truth if self.value is None else abs(value - self.truth)


def failure(run: subprocess.CompletedProcess[str]) -> Finding:
    return Finding("failed", f"status {run.returncode}: {run.stderr.strip()[-160:]!r}")


def judge(case: Case, run: subprocess.CompletedProcess[str]) -> Finding:
    if case.status is not None:
        return (
            Finding("ok", "refused")
            if run.returncode == case.status and case.names in run.stderr
            else failure(run)
        )
    if run.returncode not in SOLVED:
        return Finding("ok", "refused") if case.extreme and run.returncode == REFUSED else failure(run)
    answer = json.loads(run.stdout)
    value, error = answer["value"], answer["error"]
    if value is None or error is None:
        return Finding("failed", f"{value} ± {error} is not finite")
    figures = f"{value:.7g} ± {error:.2g} against {case.truth:.7g}, status {run.returncode}"
    doubt = DEFAULT_DOUBT * abs(case.truth) if case.doubt is None else case.doubt
    if case.miss(value) > MOST_BARS_OFF * error + doubt:
        return Finding("WRONG", figures)
    is_sharp = case.extreme or max(error, case.miss(value)) <= case.widest_bar
    return Finding("ok" if is_sharp and not (case.reached and run.returncode) else "short", figures)


def deserves_second_run(case: Case, run: subprocess.CompletedProcess[str]) -> bool:
    """Whether a short answer met the default tolerance, which only asked for too little."""
    if run.returncode != 0 or not case.value or case.options:
        return False
    answer = json.loads(run.stdout)
    is_near_enough = not case.at_once or case.miss(answer["value"]) <= case.widest_bar
    return answer["error"] > case.widest_bar and is_near_enough


def judge_feedback(case: Case, answer: dict, solution: Path) -> Finding:
    run = dbdp("simulate", solution, "--controlled", "--paths", FEEDBACK_PATHS, seconds=FEEDBACK_SECONDS)
    if run.returncode != 0:
        return failure(run)
    loop = json.loads(run.stdout)
    slack = FEEDBACK_SLACK * abs(case.truth) + (case.doubt or 0) + MOST_BARS_OFF * loop["error"]
    figures = f"the feedback costs {loop['cost']:.7g}"
    if abs(loop["cost"] - answer["value"]) > slack + MOST_BARS_OFF * answer["error"]:
        return Finding("WRONG", figures)
    return Finding("short" if case.miss(loop["cost"]) > slack else "ok", figures)


def attempt(case: Case, folder: Path, scratch: Path) -> Finding:
    problem = folder / case.file if case.file else case.catalogue or scratch / "problem.toml"
    if case.problem:
        Path(problem).write_text(case.problem)
    solution, limit = scratch / "solution", 3 * case.seconds
    began = time.perf_counter()
    run = dbdp(
        "solve",
        problem,
        *case.options.split(),
        *(["--out", solution] if case.feedback else []),
        seconds=limit,
    )
    verdict, figures = judge(case, run)
    figures += f", {time.perf_counter() - began:.1f} s"
    if verdict == "short" and deserves_second_run(case, run):
        share = TOLERANCE_MARGIN * case.widest_bar / abs(case.truth)
        verdict, more = judge(case, dbdp("solve", problem, "--value-tolerance", share, seconds=limit))
        figures += f"; with --value-tolerance, {more}"
    if verdict == "ok" and case.feedback and run.returncode in SOLVED:
        verdict, more = judge_feedback(case, json.loads(run.stdout), solution)
        figures += f"; {more}"
    return Finding(verdict, figures)


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    every_file = sorted(Path(__file__).parent.glob("cases/*.toml"))
    parser.add_argument(
        "files", nargs="*", type=Path, default=every_file, help="all of bench/cases by default"
    )
    parser.add_argument(
        "--only", default="", metavar="PATTERN", help="a regular expression for the names of cases"
    )
    options, verdicts = parser.parse_args(), Counter[str]()
    for path in options.files:
        for name, keys in tomllib.loads(path.read_text()).items():
            if not re.search(options.only, name):
                continue
            try:
                with tempfile.TemporaryDirectory() as scratch:
                    verdict, figures = attempt(Case(**keys), path.parent, Path(scratch))
            except subprocess.TimeoutExpired as late:
                verdict, figures = "slow", f"no answer in {late.timeout:g} s"
            verdicts[verdict] += 1
            print(f"{name}: {verdict} {figures}", flush=True)
    print(", ".join(f"{count} {verdict}" for verdict, count in verdicts.most_common()) or "No case matches.")
    return set(verdicts) == {"ok"}


if __name__ == "__main__":
    sys.exit(not main())
