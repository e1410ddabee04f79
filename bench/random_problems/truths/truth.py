"""A value with its doubt, from Richardson's extrapolation."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

# Values are of order 1, and the solver's default tolerance is sixty times this.
MOST_DOUBT = 5e-5
# A rare payoff is far below 1, and must be known to this share of itself.
MOST_RELATIVE_DOUBT = 2e-3
# What rounding and the tolerances of the ODE solver may hide from a comparison of grids.
LEAST_RELATIVE_DOUBT = 1e-8


@dataclass(frozen=True)
class Truth:
    value: float
    doubt: float

    def is_sharp(self) -> bool:
        size = abs(self.value)
        return self.doubt < min(MOST_DOUBT * max(size, 1), MOST_RELATIVE_DOUBT * size)


def extrapolate(solve: Callable[[int], float], resolutions: Sequence[int], other_doubt: float = 0) -> Truth:
    """The limit of `solve(n)`, whose error is of order 1/n², from as few resolutions as make it sharp.

    The doubt is the change between two extrapolations, scaled to be the error of the second even if
    the order is only 1.
    """
    solve = cache(solve)

    def limit(coarse: int, fine: int) -> float:
        return solve(fine) + (solve(fine) - solve(coarse)) / ((fine / coarse) ** 2 - 1)

    for coarse, middle, fine in zip(resolutions, resolutions[1:], resolutions[2:], strict=False):
        value = limit(middle, fine)
        doubt = abs(value - limit(coarse, middle)) * (coarse + middle) / (fine - coarse)
        truth = Truth(value, doubt + other_doubt + LEAST_RELATIVE_DOUBT * abs(value))
        if truth.is_sharp():
            break
    return truth
