"""Finite differences for one state, `p`: BDF2 in time, and Newton's method at each step."""

from dataclasses import dataclass, field
from itertools import pairwise
from math import ceil

import numpy as np
from scipy.linalg.lapack import dgtsv

from random_problems.formula import Array, evaluate, sample
from random_problems.truths.clock import Clock
from random_problems.truths.differences import midpoints, on_whole_space, stencils
from random_problems.truths.jumps import Jumps, on_grid
from random_problems.truths.truth import Truth

# At resolution 1. Steps in p must lie on nodes, where the mean over a cell keeps the second order.
NODES_PER_UNIT = 10
STEPS, STEPS_PER_CYCLE, LEAST_STEPS_PER_PIECE = 24, 6, 10
NEWTON_TOLERANCE = 1e-3
# The free boundary moves by one node in an iteration.
MOST_ITERATIONS = 200
# The step of the differences that give the driver's derivatives.
NUDGE = 1e-6


@dataclass(frozen=True, kw_only=True)
class Line:
    """Formulas of `t` and `p`, and in the driver of `y`, `z` and `nonlocal`."""

    terminal: str
    drift: str = "0"
    diffusion: str = "1"
    driver: str = "0"
    obstacle: str | None = None
    jumps: Jumps | None = None
    clock: Clock = field(default_factory=Clock)
    log_unit: float | None = None
    """If given, p starts at 1 and the grid is even in log(p) / log_unit. Otherwise p starts at 0."""

    def truth(self) -> Truth:
        return on_whole_space(lambda *grid: _Scheme(self, *grid).value(), finest=16, reaches=(7, 10, 15, 22))


def _apply(stencil: Array, u: Array) -> Array:
    result = stencil[1] * u
    result[1:] += stencil[0, 1:] * u[:-1]
    result[:-1] += stencil[2, :-1] * u[1:]
    return result


class _Scheme:
    def __init__(self, line: Line, resolution: int, reach: int) -> None:
        self.line, self.resolution = line, resolution
        self.middle = reach * NODES_PER_UNIT * resolution
        self.nodes, self.halves = self.points_in_cells(1)[0], self.points_in_cells(2)
        self.first, self.second = stencils(self.nodes)
        self.jumps = on_grid(line.jumps, self.nodes, resolution) if line.jumps else None

    def points_in_cells(self, count: int) -> Array:
        indices = np.arange(-self.middle, self.middle + 1) + midpoints(count)[:, None]
        points = indices / (NODES_PER_UNIT * self.resolution)
        return np.exp(self.line.log_unit * points) if self.line.log_unit else points

    def value(self) -> float:
        line = self.line
        u = sample(line.terminal, "p", self.points_in_cells(32)).mean(axis=0)
        for start, end in reversed(line.clock.pieces()):
            steps = ceil((end - start) * (STEPS + STEPS_PER_CYCLE * line.clock.cycles))
            shares = np.linspace(0, 1, max(steps, LEAST_STEPS_PER_PIECE) * self.resolution + 1)
            # Steps are short where a piece ends, since u may have a kink there.
            times = end - (end - start) * shares**2 * (2 - shares)
            if line.obstacle:
                u = np.maximum(u, evaluate(line.obstacle, t=end, p=self.nodes))
            change, last_step = np.zeros_like(u), np.inf
            for later, t in pairwise(times):
                ratio = (later - t) / last_step
                known = u + ratio**2 / (1 + 2 * ratio) * change
                solved = self.solve(t, (later - t) * (1 + ratio) / (1 + 2 * ratio), known, u + ratio * change)
                u, change, last_step = solved, solved - u, later - t
        return float(u[self.middle])

    def solve(self, t: float, step: float, known: Array, guess: Array) -> Array:
        """Solves min(u - known - step (Lu + driver), u - obstacle) = 0. The jumps act on the guess."""
        line, u = self.line, guess
        drift = sample(line.drift, "p", self.halves, t=t).mean(axis=0)
        jump_term = np.zeros_like(u)
        if self.jumps:
            drift, jump_term = drift - self.jumps.compensator, self.jumps.generator @ guess
        diffusion = evaluate(line.diffusion, t=t, p=self.nodes)
        generator, to_z = drift * self.first + diffusion**2 / 2 * self.second, diffusion * self.first
        obstacle = evaluate(line.obstacle, t=t, p=self.nodes) if line.obstacle else None

        def driver(y: Array, z: Array) -> Array:
            halves = sample(line.driver, "p", self.halves, t=t, y=y, z=z, nonlocal_=jump_term)
            return (halves[0] + halves[1]) / 2

        for _ in range(MOST_ITERATIONS):
            z = _apply(to_z, u)
            psi = driver(u, z)
            residual = u - known - step * (_apply(generator, u) + jump_term + psi)
            jacobian = -step * generator
            jacobian[1] += 1
            if "y" in line.driver:
                jacobian[1] -= step * (driver(u + NUDGE, z) - psi) / NUDGE
            if "z" in line.driver:
                jacobian -= step * (driver(u, z + NUDGE) - psi) / NUDGE * to_z
            if obstacle is not None:
                stops = u - obstacle < residual
                residual[stops], jacobian[:, stops] = (u - obstacle)[stops], [[0], [1], [0]]
            update = dgtsv(jacobian[0, 1:], jacobian[1], jacobian[2, :-1], residual)[3]
            u = u - update
            # The tolerance shrinks with the grid, so the doubt includes what it leaves.
            if not (abs(update) / (1 + abs(u))).max() > NEWTON_TOLERANCE / self.resolution**3:
                return u
        return np.full_like(u, np.nan)
