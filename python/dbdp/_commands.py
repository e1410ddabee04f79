"""The commands as functions. Their keywords are the command's options, with `_` for `-`."""

import ast
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias, TypedDict, Unpack

import numpy as np

from . import _native, _toml
from ._arrays import Array, Path
from ._calls import Progress, call
from ._errors import InputError
from ._problem import Problem
from ._solution import Solution

# A problem, a solution, a problem file, or a name of the catalogue.
Target: TypeAlias = Problem | Solution | Path


class Settings(TypedDict, total=False):
    """The keys of [solver]. The solver chooses what is left out."""

    tolerance: float
    value_tolerance: float
    seed: int
    method: Literal["default", "paper"]
    approximator: Literal["silu", "relu", "clipped"]
    network: Literal["ridge", "field"]
    steps: int
    samples: int
    width: int
    iterations: int
    inputs: int
    budget: float
    max_time: float
    device: Literal["cpu", "cuda"]


def _target(target: Target) -> _native.Problem | _native.Solution:
    return (target if isinstance(target, Problem | Solution) else Problem.load(target))._native


def _text(target: _native.Problem | _native.Solution) -> str:
    return Problem._of(target if isinstance(target, _native.Problem) else target.problem())._whole_text()


def _set(changes: Mapping[str, Any] | None, target: _native.Problem | _native.Solution) -> list[str]:
    return [f"--set={line}" for line in _toml.assignments(changes, _text(target))] if changes else []


def solve(
    problem: Target,
    *,
    set: Mapping[str, Any] | None = None,
    start: Solution | None = None,
    out: Path | None = None,
    resume: bool = False,
    sensitivities: bool = False,
    overwrite: bool = False,
    progress: Progress = True,
    threads: int | None = None,
    **settings: Unpack[Settings],
) -> Solution:
    """Solves a problem. Given a solution in its place, it goes on from there, as to a tighter tolerance.

    `set` overrides keys, and `start` is a solution of a nearby problem to start from. `out` is a folder to
    save in, with checkpoints for `resume` until then. `progress` may be a function that takes each line.
    `sensitivities` adds the derivative of the value in each plain number of `define`.

    Ctrl-C ends it with the best answer so far, whose outcome is `interrupted`. Any answer that is short of
    its tolerance comes with an `AccuracyWarning`.
    """
    target = _target(problem)
    options = {
        "out": out,
        "resume": resume,
        "overwrite": overwrite,
        "sensitivities": sensitivities,
        **settings,
    }
    reply = call(
        "solve",
        target,
        options,
        words=_set(set, target),
        start=start._native if start else None,
        threads=threads,
        progress=progress,
    )
    return Solution(reply.solutions[0], json.loads(reply.json))


@dataclass(frozen=True)
class Sweep:
    """The results of a sweep. It prints as CSV."""

    key: str
    """The key that was varied."""
    rows: list[dict[str, Any]]
    """For each of its values, that value under the key, and the solution's summary."""
    solutions: list[Solution | None]
    """For each row, its solution, or None where the solve failed."""
    csv: str

    @property
    def values(self) -> Array:
        """u(0, start) in each row, or NaN where the solve failed."""
        return np.array([row["value"] for row in self.rows], dtype=float)

    @property
    def errors(self) -> Array:
        """The bars of those."""
        return np.array([row["error"] for row in self.rows], dtype=float)

    def __repr__(self) -> str:
        return self.csv


def sweep(
    problem: Target,
    key: str,
    values: Iterable[Any],
    *,
    set: Mapping[str, Any] | None = None,
    start: Solution | None = None,
    out: Path | None = None,
    overwrite: bool = False,
    progress: Progress = True,
    threads: int | None = None,
    **settings: Unpack[Settings],
) -> Sweep:
    """Solves for each value of a key such as `define.c`, starting each time from the last solution.

    `out` is a folder for the table, the plot and the solutions. Ctrl-C keeps the rows so far.
    """
    if isinstance(values, str):
        raise InputError(f"the values of a sweep are a list, as in np.linspace(0, 1, 11), and not {values!r}")
    target = _target(problem)
    words = _set(set, target)
    with _toml.arrays("\n".join([_text(target), *words])) as defined:
        listed = ",".join(_toml.value(value, key) for value in values)
    words += [f"--set=define.{line}" for line in defined]
    options = {"vary": f"{key}={listed}", "out": out, "overwrite": overwrite, **settings}
    reply = call(
        "sweep",
        target,
        options,
        words=words,
        start=start._native if start else None,
        threads=threads,
        progress=progress,
    )
    rows, solved = json.loads(reply.json)["rows"], iter(reply.solutions)
    return Sweep(
        key, rows, [None if row["value"] is None else Solution(next(solved)) for row in rows], reply.text
    )


def simulate(
    target: Target,
    *,
    keep: bool = True,
    set: Mapping[str, Any] | None = None,
    threads: int | None = None,
    **options: object,
) -> dict[str, Any]:
    """Draws paths of a problem, or of a solution, which adds `y` and `z`.

    The options are `paths`, `steps`, `until`, `every`, `grid`, `seed`, `scheme`, `single`, `out` and
    `overwrite`. The result has the times `t`, the points `s` of a grid, and an array (path, time, ...) for
    `x` or for each component. With `keep=False` it has their `moments` instead.

    With `controlled=True` the paths follow a solution's feedback, and the result has its `cost` and `error`.
    """
    given = _target(target)
    reply = call("simulate", given, options, words=_set(set, given), threads=threads, keeps_rows=keep)
    answer = {name: item for name, item in json.loads(reply.json).items() if item is not None}
    result = {name: np.array(item) if isinstance(item, list) else item for name, item in answer.items()}
    if reply.row_type is not None:
        rows = reply.rows.view(np.dtype(ast.literal_eval(reply.row_type))).reshape(answer["paths"], -1)
        result |= {name: rows[name] for name in (rows.dtype.names or ())[2:]}
    return result


def converge(
    problem: Target,
    *,
    doublings: int | None = None,
    set: Mapping[str, Any] | None = None,
    progress: Progress = True,
    threads: int | None = None,
    **settings: Unpack[Settings],
) -> dict[str, Any]:
    """Solves at doubling numbers of modes. The result has the `levels`, their `limit`, and the `error` of the
    problem's own `value` as that of infinitely many modes."""
    target, options = _target(problem), {"doublings": doublings, **settings}
    return dict(
        json.loads(
            call(
                "converge", target, options, words=_set(set, target), threads=threads, progress=progress
            ).json
        )
    )


def diagnose(
    solution: Solution,
    *,
    paths: int | None = None,
    inner: int | None = None,
    seed: int = 0,
    threads: int | None = None,
) -> dict[str, Any]:
    """Measures each term of the paper's error bound, Theorem 6.1. `text` is their table, with advice."""
    reply = call(
        "diagnose", _target(solution), {"paths": paths, "inner": inner, "seed": seed}, threads=threads
    )
    return {**json.loads(reply.json), "text": reply.text}
