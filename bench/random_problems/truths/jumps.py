"""Compensated jumps, and their mean over the mark on a grid of states."""

from dataclasses import dataclass
from math import prod

import numpy as np
from scipy.special import ndtr

from random_problems.formula import Array, evaluate


@dataclass(frozen=True)
class Jumps:
    rate: float
    size: str
    """Of `mark` and the state `p`. Its steps lie at multiples of 0.2 in the mark."""


def marks(resolution: int) -> tuple[Array, Array]:
    """The midpoints and probabilities of cells of a standard normal."""
    edges = np.linspace(-7, 7, 70 * resolution + 1)
    return (edges[1:] + edges[:-1]) / 2, np.diff(ndtr(edges))


@dataclass(frozen=True)
class GridJumps:
    generator: Array
    """The matrix that takes u to `nonlocal`."""
    compensator: Array
    """The rate times the mean size, at each node."""


def on_grid(jumps: Jumps, nodes: Array, resolution: int) -> GridJumps:
    """Between nodes u is cubic, and beyond the ends it is constant."""
    (points, chances), count = marks(resolution), len(nodes)
    sizes = evaluate(jumps.size, mark=points, p=nodes[:, None]) + np.zeros((count, len(points)))
    landings = np.clip(nodes[:, None] + sizes, nodes[0], nodes[-1])
    first = np.clip(np.searchsorted(nodes, landings) - 2, 0, count - 4)
    near = [nodes[first + i] for i in range(4)]
    entries, matrix = count * np.arange(count)[:, None] + first, np.zeros(count**2)
    for i in range(4):
        weights = prod((landings - near[j]) / (near[i] - near[j]) for j in range(4) if j != i) * chances
        matrix += np.bincount((entries + i).ravel(), weights.ravel(), count**2)
    return GridJumps(
        jumps.rate * (matrix.reshape(count, count) - np.eye(count)), jumps.rate * sizes @ chances
    )
