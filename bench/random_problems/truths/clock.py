"""Where the formulas of a problem change fast in t."""

from dataclasses import dataclass
from itertools import pairwise

# A switch is read this far inside a piece, so that each piece sees its own side of it.
INSIDE = 1e-12


@dataclass(frozen=True)
class Clock:
    breaks: tuple[float, ...] = ()
    """The switches, and the edges of pulses."""
    cycles: float = 0
    """The highest frequency."""

    def pieces(self) -> list[tuple[float, float]]:
        """The intervals of (0, 1) on which the formulas are smooth, in order."""
        ends = sorted({0, 1, *(round(time, 9) for time in self.breaks if 0 < time < 1)})
        return [(start + INSIDE, end - INSIDE) for start, end in pairwise(ends)]
