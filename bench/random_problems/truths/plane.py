"""Finite differences for two states: BDF2 with an explicit driver, and one factorisation."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from random_problems.formula import Array, evaluate
from random_problems.truths.differences import midpoints, on_whole_space, stencils
from random_problems.truths.truth import Truth

# At resolution 1. Steps in a state must lie on nodes.
NODES_PER_UNIT, STEPS = 4, 24

Scalar = Callable[[Array, Array], Array]
Vector = Callable[[Array, Array], tuple[Array, Array]]


@dataclass(frozen=True, kw_only=True)
class Plane:
    """Functions of the states p and q, which start at 0. Nothing depends on t."""

    terminal: Scalar
    drift: Vector
    diffusion: Vector
    correlation: float = 0
    driver: str = "0"
    """A formula of `p`, `q`, `y`, and `z`, which is the norm of z."""
    can_stop: bool = False
    """Whether the terminal is also an obstacle."""

    def truth(self) -> Truth:
        return on_whole_space(self._value, finest=4, reaches=(4, 5, 6, 8, 10))

    def _value(self, resolution: int, reach: int) -> float:
        density = NODES_PER_UNIT * resolution
        axis = np.arange(-reach * density, reach * density + 1) / density
        p, q = (grid.ravel() for grid in np.meshgrid(axis, axis, indexing="ij"))
        generator, to_z = self._operators(axis, p, q)
        steps = STEPS * resolution
        implicit = 2 / 3 / steps
        matrix = sparse.identity(len(p)) - implicit * generator
        factors = splu(matrix.tocsc(), permc_spec="MMD_AT_PLUS_A", diag_pivot_thresh=0)
        obstacle, push = self.terminal(p, q) if self.can_stop else -np.inf, np.zeros_like(p)

        def advance(known: Array, guess: Array) -> Array:
            """The obstacle pushes as hard as in the last step, and the push is then corrected."""
            nonlocal push
            z = np.sqrt((to_z[0] @ guess) ** 2 + (to_z[1] @ guess) ** 2) if "z" in self.driver else 0.0
            free = (
                factors.solve(known + implicit * evaluate(self.driver, p=p, q=q, y=guess, z=z) + push) - push
            )
            push = np.maximum(obstacle - free, 0)
            return free + push

        # Three Euler steps of two thirds have the matrix of BDF2, and give its first two values.
        euler = [self._cell_means(p, q, 1 / density)]
        for _ in range(3):
            euler.append(advance(euler[-1], euler[-1]))
        last, u = (euler[1] + euler[2]) / 2, euler[3]
        for _ in range(steps - 2):
            last, u = u, advance((4 * u - last) / 3, 2 * u - last)
        return float(u[len(u) // 2])

    def _cell_means(self, p: Array, q: Array, width: float) -> Array:
        offsets = midpoints(4) * width
        return np.mean([self.terminal(p + a, q + b) for a in offsets for b in offsets], axis=0)

    def _operators(self, axis: Array, p: Array, q: Array) -> tuple[sparse.spmatrix, list[sparse.spmatrix]]:
        """The generator, and the matrices that give z along two independent noises."""
        first, second = (sparse.diags([w[0, 1:], w[1], w[2, :-1]], [-1, 0, 1]) for w in stencils(axis))
        same, rho = sparse.identity(len(axis)), self.correlation

        def term(coefficient: Array, along_p: sparse.spmatrix, along_q: sparse.spmatrix) -> sparse.spmatrix:
            return sparse.diags(coefficient + np.zeros_like(p)) @ sparse.kron(along_p, along_q, "csr")

        (drift_p, drift_q), (noise_p, noise_q) = self.drift(p, q), self.diffusion(p, q)
        generator = term(drift_p, first, same) + term(drift_q, same, first)
        generator += term(noise_p**2 / 2, second, same) + term(noise_q**2 / 2, same, second)
        generator += term(rho * noise_p * noise_q, first, first)
        generator.eliminate_zeros()
        z_p, z_q = term(noise_p, first, same), term(noise_q, same, first)
        return generator, [z_p + rho * z_q, (1 - rho**2) ** 0.5 * z_q]
