"""Quadrature under a Gaussian law. Steps of a payoff must lie at multiples of 0.1 in `p`."""

from dataclasses import dataclass
from math import ceil

import numpy as np
from numpy.polynomial.hermite_e import hermegauss
from scipy.special import logsumexp, ndtr

from random_problems.formula import Array, evaluate, sample
from random_problems.truths.basis import Basis
from random_problems.truths.linear import Law, Linear
from random_problems.truths.truth import Truth, extrapolate


@dataclass(frozen=True, kw_only=True)
class Reduced:
    """A payoff of p = row · X - centre, which is about standard normal at the horizon.

    The driver is -control |z|² / 2, which Cole and Hopf's transform removes, or else -discount y.
    """

    dynamics: Linear
    row: Array
    centre: float
    payoff: str
    control: float = 0
    discount: float = 0

    def truth(self) -> Truth:
        return extrapolate(self._value, finest=4)

    def _value(self, resolution: int) -> float:
        mean, deviation = self.dynamics.run(resolution)[0].along(self.row)
        # A strong control takes p far, and concentrates it.
        reach, cells_per_unit = 60, 200 * resolution
        p = (np.arange(-reach * cells_per_unit, reach * cells_per_unit) + 0.5) / cells_per_unit
        log_chances = -(((p + self.centre - mean) / deviation) ** 2) / 2
        log_chances -= logsumexp(log_chances)
        payoffs = sample(self.payoff, "p", p)
        if self.control:
            return float(-logsumexp(log_chances - self.control * payoffs) / self.control)
        return float(np.exp(log_chances - self.discount) @ payoffs)


@dataclass(frozen=True, kw_only=True)
class Pointwise:
    """Integrals over s of functions of p = x(s) / unit. The driver is the running one - discount y."""

    dynamics: Linear
    basis: Basis
    unit: float
    payoff: str
    weight: str = "1"
    """The field that multiplies the payoff."""
    running: str = "0"
    """It must be smooth."""
    discount: float = 0

    def truth(self) -> Truth:
        return extrapolate(self._value, finest=8)

    def _value(self, resolution: int) -> float:
        s, weights = self.basis.rule(6 * resolution)
        rows = (
            np.pad(self.basis.at(s), ((0, 0), (0, len(self.dynamics.start) - self.basis.modes))) / self.unit
        )
        normals, chances = hermegauss(8 + 4 * resolution)

        def running(t: float, law: Law) -> float:
            mean, deviation = law.along(rows)
            values = sample(self.running, "p", mean + deviation * normals[:, None])
            return np.exp(-self.discount * t) * (chances @ values @ weights) / chances.sum()

        law, accrued = self.dynamics.run(resolution, *([running] if self.running != "0" else []))
        mean, deviation = law.along(rows)
        reach = ceil((abs(mean) + 7 * deviation).max())
        edges = np.linspace(-reach, reach, 40 * reach * resolution + 1)
        cell_chances = np.diff(ndtr((edges - mean[:, None]) / deviation[:, None]))
        expected = cell_chances @ sample(self.payoff, "p", (edges[1:] + edges[:-1]) / 2)
        return accrued + float(np.exp(-self.discount) * (weights * evaluate(self.weight, s=s)) @ expected)
