#!/usr/bin/env python3
"""Solve a problem with the `dbdp` command and score the answer against its reference.

    score.py heat-control                       default settings
    score.py two-wells --tolerance 1e-3         other options go to `dbdp solve`
    score.py wave --set space.modes=256         the reference follows `modes` where it can
    score.py wave --closed-loop                 also score the cost of the learned feedback
    DBDP=path/to/dbdp score.py wave             the default is target/release/dbdp

Prints one JSON line. `u` and `z` are relative L2 errors, pooled over four times, on states
drawn from the forward law. `value_error` and `cost_error` are relative too. `covered` says
whether the solver's own error bar holds the true u(0, start).
"""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path

import numpy as np

import reference
from command import PROGRAM, SOLVED
from reference import Array

# Shares of the horizon. The JAX programs answer only on their grids, so races use quarters.
BETWEEN_STEPS, QUARTERS = (0.0, 0.23, 0.53, 0.79), (0.0, 0.25, 0.5, 0.75)


def errors(
    exact: reference.Exact, learned: Callable[[float, Array], tuple[Array, Array]], times: tuple = QUARTERS
) -> dict[str, float]:
    rng, gap, size = np.random.default_rng(20), np.zeros(2), np.zeros(2)
    for t in exact.horizon * np.array(times):
        x = exact.sample(t, 2000, rng)
        for i, (ours, truth) in enumerate(zip(learned(t, x), exact.solution(t, x), strict=True)):
            gap[i] += ((np.reshape(ours, truth.shape) - truth) ** 2).sum()
            size[i] += (truth**2).sum()
    return dict(zip("uz", np.sqrt(gap / size).tolist(), strict=True))


def dbdp(*arguments: object) -> dict:
    """The command's JSON answer, with what the run cost and whether it reached its tolerance."""
    with tempfile.NamedTemporaryFile("r") as usage:
        command = [
            "time",
            "-f",
            "%M",
            "-o",
            usage.name,
            PROGRAM,
            *map(str, arguments),
            "--json",
        ]
        began = time.perf_counter()
        run = subprocess.run(command, stdout=subprocess.PIPE)
        cost = {"seconds": time.perf_counter() - began, "peak_mb": int(usage.read().split()[-1]) / 1024}
    if run.returncode not in SOLVED:
        raise RuntimeError(f"dbdp {arguments[0]} ended with status {run.returncode}")
    return json.loads(run.stdout) | cost | {"reached": run.returncode == 0}


def score(
    file: Path, options: list[str], exact: reference.Exact | tuple[float, float], times: tuple = BETWEEN_STEPS
) -> dict:
    """`exact` is a closed form, or else u(0, start) and its uncertainty."""
    with tempfile.TemporaryDirectory() as scratch:
        out, states = Path(scratch, "solution"), Path(scratch, "states.npy")
        answer = dbdp(
            "solve", file, "--out", out, *(option for option in options if option != "--closed-loop")
        )
        row = {key: answer[key] for key in ("seconds", "peak_mb", "reached", "value")}

        def learned(t: float, x: Array) -> tuple[Array, Array]:
            np.save(states, x)
            reply = dbdp("eval", out, "--time", t, "--coefficients", states)
            return np.array(reply["u"]), np.array(reply["z"])

        if isinstance(exact, tuple):
            truth, doubt = exact
        else:
            row |= errors(exact, learned, times)
            truth, doubt = float(exact.solution(0.0, exact.start[None])[0][0]), 0.0
        if "--closed-loop" in options:
            row["cost_error"] = abs(
                dbdp("simulate", out, "--controlled", "--paths", 200_000)["cost"] / truth - 1
            )
    miss = abs(answer["value"] - truth)
    row |= {"true_value": truth, "doubt": doubt, "value_error": miss / abs(truth)}
    if answer.get("error") is not None:
        row |= {"error_bar": answer["error"], "covered": miss <= answer["error"] + doubt}
    return row


def score_named(name: str, options: list[str], times: tuple = BETWEEN_STEPS) -> dict:
    overrides = [
        setting.split("=")
        for flag, setting in pairwise(options)
        if flag == "--set" and not setting.startswith("solver.")
    ]
    exact = reference.known(name, **{key.split(".")[-1]: json.loads(value) for key, value in overrides})
    return {"problem": name} | score(reference.CATALOGUE / f"{name}.toml", options, exact, times)


if __name__ == "__main__":
    names = list(reference.ANSWERS)
    if len(sys.argv) < 2 or sys.argv[1] not in names:
        sys.exit(f"{__doc__}\nProblems: {' '.join(names)}")
    print(json.dumps(score_named(sys.argv[1], sys.argv[2:])))
