"""Problems, from files or from dicts."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from . import _native, _toml
from ._arrays import Array, Path, contiguous


class Problem:
    """A Kolmogorov equation, read and checked.

    Each keyword is a table of a problem file, as a dict. An array may stand for any list, matrix or data
    file. A function may stand for any formula: it is called once, on symbolic values, with its parameters
    named as the formula's variables.

    >>> Problem(
    ...     space=dict(basis="sine", modes=16),
    ...     dynamics=dict(horizon=1, generator="heat", diffusivity=0.02, noise=lambda k: 0.25 / k**2),
    ...     equation=dict(terminal=lambda x, s: dbdp.integral((x - np.sin(np.pi * s)) ** 2)),
    ... )
    """

    def __init__(self, **tables: Mapping[str, Any] | None) -> None:
        self._native = _native.Problem(("problem", _toml.document(tables), os.getcwd()), [], [])

    @classmethod
    def _of(cls, native: _native.Problem) -> Problem:
        problem = cls.__new__(cls)
        problem._native = native
        return problem

    @classmethod
    def load(cls, target: Path, set: Mapping[str, Any] | None = None) -> Problem:
        """Reads a file, or a problem of the catalogue. `set` overrides keys, as `{"space.modes": 64}`."""
        return cls._of(_native.Problem.load(target, _toml.assignments(set or {}, "")))

    def changed(self, set: Mapping[str, Any]) -> Problem:
        """The same problem with these keys overridden."""
        return self._of(self._native.changed(_toml.assignments(set, self._whole_text())))

    def _whole_text(self) -> str:
        return "\n".join([self.text, *self._native.overrides])

    @property
    def text(self) -> str:
        """Its problem file, without the overrides."""
        return self._native.text

    @property
    def horizon(self) -> float:
        """T."""
        return self._native.horizon

    @property
    def start(self) -> Array:
        """The coefficients of the start, without its spread."""
        return np.array(self._native.start)

    @property
    def dimension(self) -> int:
        """The number of coefficients in a state."""
        return len(self._native.start)

    def points(self, grid: int) -> dict[str, Array]:
        """The `grid` even points of each axis, both ends included: `s`, and `s1`, `s2` and `s3` in a box."""
        return {name: np.array(points) for name, points in json.loads(self._native.points(grid)).items()}

    def values(self, x: ArrayLike, grid: int) -> Array:
        """The values at those points of states that have their coefficients along the last axis."""
        return self._native.values(contiguous(x), grid)

    def coefficients(self, values: ArrayLike) -> Array:
        """The coefficients of states that have their values on an even grid along the last axes."""
        return self._native.coefficients(contiguous(values))

    def __repr__(self) -> str:
        name = self._native.name or "stated in Rust"
        return f"<Problem {name}: {self.dimension} coefficients, horizon {self.horizon:g}>"


def catalogue() -> dict[str, str]:
    """The names of the built-in problems, and what each is."""
    return dict(_native.catalogue())
