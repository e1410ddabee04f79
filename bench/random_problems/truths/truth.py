"""A value with its doubt, from Richardson's extrapolation."""

from collections.abc import Callable
from dataclasses import dataclass

# Values are of order 1, and the solver's default tolerance asks for a bar of 1.5e-3. Grids are refined
# until the doubt is a thirtieth of that, and a truth is of use up to a fifth.
AIMED_DOUBT, MOST_DOUBT = 5e-5, 3e-4
# Both shrink with a value that is below 1 / this, so that a rare payoff is known to a share of itself.
SMALL_VALUE_FACTOR = 20
# Two extrapolations may agree by chance, so the doubt also has this share of what the last one added.
CORRECTION_SHARE = 1 / 3
# What rounding and the tolerances of the ODE solver may hide from a comparison of grids.
LEAST_RELATIVE_DOUBT = 1e-8


@dataclass(frozen=True)
class Truth:
    value: float
    doubt: float

    def is_sharp(self, most_doubt: float = MOST_DOUBT) -> bool:
        size = abs(self.value)
        return self.doubt < most_doubt * min(max(size, 1), SMALL_VALUE_FACTOR * size)


def extrapolate(solve: Callable[[int], float], finest: int, other_doubt: float = 0) -> Truth:
    """The limit of `solve(n)`, whose error is of order 1/n², from n = 1, 2, 4 and on up to `finest`.

    The change between two extrapolations is the error of the second even if the order is only 1.
    """
    coarse, resolution, value = solve(1), 2, solve(2)
    limit = value + (value - coarse) / 3
    while True:
        coarse, last_limit, resolution = value, limit, 2 * resolution
        value = solve(resolution)
        limit = value + (value - coarse) / 3
        doubt = abs(limit - last_limit) + CORRECTION_SHARE * abs(limit - value)
        truth = Truth(limit, doubt + other_doubt + LEAST_RELATIVE_DOUBT * abs(limit))
        if truth.is_sharp(AIMED_DOUBT) or resolution >= finest:
            return truth
