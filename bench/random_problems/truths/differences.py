"""What finite differences in one and two dimensions share."""

from collections.abc import Callable, Sequence
from functools import cache
from itertools import pairwise

import numpy as np

from random_problems.formula import Array
from random_problems.truths.truth import AIMED_DOUBT, Truth, extrapolate

# The share of the doubt that the ends of the domain may take.
DOMAIN_SHARE = 0.2


def stencils(nodes: Array) -> tuple[Array, Array]:
    """The first and second derivatives: rows of weights for the node before, the node, and the next.

    Beyond the ends a function goes on in a straight line.
    """
    gaps = np.diff(nodes)
    before, after = gaps[:-1], gaps[1:]
    first, second = np.zeros((2, 3, len(nodes)))
    second[0, 1:-1], second[2, 1:-1] = 2 / (before * (before + after)), 2 / (after * (before + after))
    first[0, 1:-1], first[2, 1:-1] = -second[0, 1:-1] * after / 2, second[2, 1:-1] * before / 2
    first[2, 0], first[0, -1] = 1 / gaps[0], -1 / gaps[-1]
    first[1], second[1] = -first.sum(axis=0), -second.sum(axis=0)
    return first, second


def midpoints(count: int) -> Array:
    """Of equal parts of a cell of width 1 around 0."""
    return (np.arange(count) + 0.5) / count - 0.5


def on_whole_space(solve: Callable[[int, int], float], finest: int, reaches: Sequence[int]) -> Truth:
    """The limit of `solve(resolution, reach)`. The doubt includes what a wider domain changes."""
    solve = cache(solve)
    for reach, wider in pairwise(reaches):
        narrow = Truth(solve(1, reach), abs(solve(1, wider) - solve(1, reach)))
        if narrow.is_sharp(DOMAIN_SHARE * AIMED_DOUBT):
            break
    if not narrow.is_sharp():
        return narrow
    return extrapolate(lambda resolution: solve(resolution, reach), finest, narrow.doubt)
