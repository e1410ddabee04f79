"""Solutions."""

from __future__ import annotations

import html
import json
from functools import cached_property
from typing import Any

from numpy.typing import ArrayLike, NDArray

from . import _native
from ._arrays import Array, Path, contiguous
from ._problem import Problem


class Solution:
    """A trained solution. It pickles, prints as the command's answer, and shows its report in a notebook.

    In its methods, `t` is any time up to the horizon, and `x` has the coefficients of a state along its
    last axis. The results keep the leading axes of `x`.
    """

    def __init__(self, native: _native.Solution, summary: dict[str, Any] | None = None) -> None:
        """Use `solve` or `Solution.load`."""
        self._native, self._has_control = native, False
        if summary is not None:
            self.summary = summary

    def __reduce__(self) -> tuple[type[Solution], tuple[_native.Solution]]:
        return Solution, (self._native,)

    @classmethod
    def load(cls, folder: Path) -> Solution:
        """Reads a folder that `save` or `dbdp solve --out` wrote."""
        return cls(_native.Solution.load(folder))

    def save(self, folder: Path, *, overwrite: bool = False) -> None:
        """Writes the files that `dbdp solve --out` does."""
        self._native.save(folder, overwrite)

    @cached_property
    def summary(self) -> dict[str, Any]:
        """What `dbdp solve --json` prints: the parts of the errors, the settings, the sizes and any notes."""
        return dict(json.loads(self._native.summary()[0]))

    @cached_property
    def problem(self) -> Problem:
        """The problem, with the settings that it was solved with."""
        return Problem._of(self._native.problem())

    @property
    def value(self) -> float:
        """u(0, start). It is sharper than `u` at time 0."""
        return float(self.summary["value"])

    @property
    def error(self) -> float:
        """A 95% bound on the absolute error of the value, for the problem's own modes."""
        return float(self.summary["error"])

    @property
    def outcome(self) -> str:
        """`reached`, or why the tolerance was not."""
        return str(self.summary["outcome"])

    @property
    def bounds(self) -> tuple[float, float] | None:
        """Under an obstacle, a 95% interval from a primal and a dual estimate, if the driver is linear."""
        found = self.summary.get("bounds")
        return (found["lower"], found["upper"]) if found else None

    @property
    def sensitivities(self) -> dict[str, dict[str, float] | None]:
        """The `value` and `error` of the derivative in each number of `define`, if `solve` was asked."""
        return dict(self.summary.get("sensitivities", {}))

    def u(self, t: float, x: ArrayLike) -> Array:
        """u(t, x), which is a number for one state."""
        return self._native.u_and_z(t, contiguous(x))[0][()]

    def z(self, t: float, x: ArrayLike) -> Array:
        """z_k = <grad u, B sqrt(lambda_k) f_k>, for each mode of the noise. It is not the gradient."""
        return self._native.u_and_z(t, contiguous(x))[1]

    def gradient(self, t: float, x: ArrayLike) -> Array:
        """The gradient of u in the coefficients."""
        return self._native.gradient(t, contiguous(x))

    def control(self, t: float, x: ArrayLike) -> Any:  # noqa: ANN401 (the problem decides which)
        """The feedback: a dict of the problem's controls by name, or else the derivative of the driver in z.

        At one state it takes microseconds, so it can stand in the right side of your own integrator.
        """
        self._check_control()
        row = self._native.control(t, contiguous(x))
        return {name: row[..., place][()] for name, place in self._controls} if self._controls else row

    @cached_property
    def _controls(self) -> list[tuple[str, int | slice]]:
        places = self._native.controls()
        return [(name, first if is_number else slice(first, end)) for name, first, end, is_number in places]

    def forcing(self, t: float, x: ArrayLike) -> Array:
        """What the feedback adds to the drift, as the coefficients of a state."""
        self._check_control()
        return self._native.forcing(t, contiguous(x))

    def _check_control(self) -> None:
        if not self._has_control:
            self._native.check_control()
            self._has_control = True

    def evaluate(
        self,
        t: float,
        x: ArrayLike,
        *,
        gradient: bool = False,
        control: bool = False,
        grid: int | None = None,
    ) -> dict[str, NDArray[Any]]:
        """What `dbdp eval` gives, by name: `u`, `z`, `outside`, `stop` under an obstacle, and the rest.

        With `grid`, functions are given by their values at that many even points on each axis.
        """
        return self._native.evaluate(t, contiguous(x), (gradient, control), grid)

    def report(self) -> str:
        """Its report, as one page of HTML."""
        return self._native.report()

    def __str__(self) -> str:
        return self._native.summary()[1]

    def __repr__(self) -> str:
        return f"<Solution {str(self).splitlines()[0]}, {self.outcome}>"

    def _repr_html_(self) -> str:
        # A frame keeps the report's styles from the notebook's.
        page = html.escape(self.report())
        return f'<iframe sandbox srcdoc="{page}" style="width:100%;height:42rem;border:0"></iframe>'
