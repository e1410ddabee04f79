"""The orthonormal bases of problem files, and Galerkin matrices on them."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.polynomial import legendre

from random_problems.formula import Array, evaluate, sample

# Steps in s must lie at multiples of a tenth of the length, between panels.
PANELS = 10


@cache
def _gauss(count: int) -> tuple[Array, Array]:
    points, weights = legendre.leggauss(count)
    return (points + 1) / 2, weights / 2


@dataclass(frozen=True)
class Basis:
    name: str
    modes: int
    length: float = 1

    def rule(self, points_per_panel: int = 32) -> tuple[Array, Array]:
        """The points and weights of a quadrature in s. The default is exact to rounding."""
        points, weights = _gauss(points_per_panel)
        width = self.length / PANELS
        return width * (np.arange(PANELS)[:, None] + points).ravel(), width * np.tile(weights, PANELS)

    def at(self, s: Array, derivative: int = 0) -> Array:
        """A row for each point, and a column for each mode."""
        k, share = np.arange(self.modes), s / self.length
        if self.name == "legendre":
            series = legendre.legder(np.diag(np.sqrt(2 * k + 1)), derivative, 2)
            values = legendre.legval(2 * share - 1, series).T
        else:
            half_waves, is_sine = {
                "sine": (k + 1, True),
                "cosine": (k, False),
                "fourier": (k + k % 2, (k > 0) & (k % 2 == 0)),
            }[self.name]
            phases = np.pi * (half_waves * share[:, None] + (derivative - is_sine) / 2)
            values = np.where(half_waves, 2**0.5, 1) * (np.pi * half_waves) ** derivative * np.cos(phases)
        return values / self.length ** (derivative + 0.5)

    def project(self, field: str) -> Array:
        s, weights = self.rule()
        return (weights * sample(field, "s", s)) @ self.at(s)

    def gram(self, weight: str = "1", derivatives: tuple[int, int] = (0, 0)) -> Array:
        """The integrals of the weight times derivatives of two basis functions."""
        s, weights = self.rule()
        left, right = (self.at(s, derivative) for derivative in derivatives)
        return left.T * (weights * evaluate(weight, s=s)) @ right

    def products(self) -> Array:
        """For each basis function, the matrix that multiplies by it."""
        s, weights = self.rule()
        values = self.at(s)
        return np.einsum("s,si,sj,sk->ijk", weights, values, values, values)

    def covariance(self, kernel: str) -> Array:
        """Integrates over r < s only, since a kernel may have a kink where r = s."""
        (s, weights), (shares, inner_weights) = self.rule(8), _gauss(64)
        r = s[:, None] * shares
        inner = evaluate(kernel, s=s[:, None], r=r) * s[:, None] * inner_weights
        below = np.einsum("sr,srk->sk", inner, self.at(r.ravel()).reshape(*r.shape, -1))
        half = self.at(s).T * weights @ below
        return half + half.T
