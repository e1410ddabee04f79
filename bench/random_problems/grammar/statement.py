"""A problem in the words of a problem file, before it is given units."""

from dataclasses import dataclass, field
from typing import Protocol

from random_problems.truths.basis import Basis
from random_problems.truths.jumps import Jumps
from random_problems.truths.truth import Truth

Matrix = list[list[float]]


@dataclass(frozen=True, kw_only=True)
class Statement:
    space: Basis
    define: dict[str, list[float]] = field(default_factory=dict)
    generator: str | Matrix = "none"
    coefficient: float = 0
    """The generator's diffusivity or speed."""
    drift: str = "0"
    diffusion: str = "1"
    noise: str | Matrix | dict[str, str] = "1"
    jumps: Jumps | None = None
    state: str = "0"
    velocity: str = "0"
    spread: str = "0"
    terminal: str = "0"
    driver: str = "0"
    obstacle: str | None = None


class Model(Protocol):
    """The same problem, as a classical solver reads it."""

    def truth(self) -> Truth: ...


Drawn = tuple[Statement, Model]
