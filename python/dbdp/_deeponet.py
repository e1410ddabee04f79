"""Learning an operator between spaces of functions from samples."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from . import _native
from ._arrays import Array, Path, contiguous
from ._calls import Progress, interruptible, listener


@dataclass(frozen=True)
class Basis:
    """An orthonormal basis, as in [space]. In a box, each field may have an entry for each axis."""

    family: str | Sequence[str]
    """`sine`, `cosine`, `fourier`, `legendre` or `euclidean`."""
    modes: int | Sequence[int]
    length: float | Sequence[float] = 1.0

    def _axes(self) -> list[tuple[str, int, float]]:
        columns = np.broadcast_arrays(*np.atleast_1d(self.family, self.modes, self.length))
        return list(zip(*(column.tolist() for column in columns), strict=True))


class DeepOnet:
    """A network from a function's coefficients to those of its image. It has no grid, and it pickles."""

    def __init__(self, native: _native.DeepOnet) -> None:
        """Use `DeepOnet.fit` or `DeepOnet.load`."""
        self._native = native

    @classmethod
    def fit(
        cls,
        states: ArrayLike,
        images: ArrayLike,
        domain: Basis,
        range: Basis,
        *,
        hidden: Sequence[int] | None = None,
        activation: str | None = None,
        steps: int | None = None,
        batch: int | None = None,
        rate: float | None = None,
        seed: int = 0,
        progress: Progress = True,
    ) -> tuple[DeepOnet, dict[str, float]]:
        """Learns the map from `states` to `images`, each with a sample's values on an even grid in each row.

        By default it takes 4,000 steps of Adam, on batches of 256 at a peak rate of 0.01, with two hidden
        SiLU layers of 64. Ctrl-C keeps the network as it stands. Every fifth sample is held out, and the
        second result is the L2 error on those: `absolute`, its `standard_error`, `relative`, and what the
        range's basis has `dropped`.
        """
        sides = (domain._axes(), contiguous(states)), (range._axes(), contiguous(images))
        settings = dict(hidden=hidden, activation=activation, steps=steps, batch=batch, rate=rate, seed=seed)
        native, error = interruptible(
            lambda interrupt: _native.DeepOnet.fit(sides, settings, listener(progress), interrupt),
            has_partial_answer=True,
        )
        return cls(native), json.loads(error)

    def __call__(self, values: ArrayLike, grid: int | None = None) -> Array:
        """The images of functions on any even grid, at as many points or at `grid` on each axis."""
        return self._native.apply(contiguous(values), grid)

    @classmethod
    def load(cls, path: Path) -> DeepOnet:
        """Reads what `save` wrote."""
        return cls(_native.DeepOnet.load(path))

    def save(self, path: Path) -> None:
        """Writes the weights and both bases as one safetensors file, in place of any that is there."""
        self._native.save(path)
