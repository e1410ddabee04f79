"""Random choices, with a record of the ingredients that were chosen."""

import random
from collections.abc import Mapping
from dataclasses import replace
from typing import TypeVar

from random_problems.truths.clock import Clock

Option = TypeVar("Option")


class Draw:
    def __init__(self, key: str) -> None:
        self._random = random.Random(key)
        self.ingredients: list[str] = []
        self.clock = Clock()

    def chance(self, probability: float) -> bool:
        return self._random.random() < probability

    def among(self, *options: Option) -> Option:
        # Only `random()` is promised to stay the same in later versions of Python.
        return options[int(self._random.random() * len(options))]

    def between(self, low: float, high: float) -> float:
        """A number of two digits, even in its logarithm."""
        return float(f"{low * (high / low) ** self._random.random():.2g}")

    def tenths(self, low: float, high: float) -> float:
        return self.among(*range(round(10 * low), round(10 * high) + 1)) / 10

    def name(self, role: str, *names: str) -> str:
        """Chooses an ingredient, and records it."""
        name = self.among(*names)
        self.ingredients.append(f"{role} {name}")
        return name

    def formula(self, role: str, templates: Mapping[str, str]) -> str:
        """Chooses a template, and draws its numbers."""
        numbers = {
            "place": self.tenths(-1, 1),
            "half": self.among(-0.5, 0, 0.5),
            "mild": self.between(0.2, 0.7),
            "size": self.between(0.5, 2),
            "steep": self.between(5, 50),
            "stiff": self.between(10, 200),
            "wave": self.between(1, 4),
        }
        return templates[self.name(role, *templates)].format(**numbers)

    def mark_time(self, *breaks: float, cycles: float = 0) -> None:
        """Tells the truth where to look in t."""
        self.clock = replace(
            self.clock, breaks=self.clock.breaks + breaks, cycles=max(self.clock.cycles, cycles)
        )
