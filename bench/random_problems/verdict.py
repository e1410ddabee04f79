"""Whether the solver's error bars hold on a set of answers."""

from dataclasses import dataclass
from math import inf, nan
from statistics import median

from random_problems.truths.truth import Truth

# The bar claims 95%. This is two standard errors less, on 500 problems.
LEAST_COVERAGE = 0.93
MOST_BARS_OFF = 3
MOST_BAR_PER_ERROR = 10


@dataclass(frozen=True)
class Answer:
    value: float
    bar: float
    truth: Truth

    @property
    def error(self) -> float:
        return abs(self.value - self.truth.value)

    @property
    def bars_off(self) -> float:
        """What the truth's own doubt cannot explain."""
        excess = self.error - self.truth.doubt
        return 0 if excess <= 0 else excess / self.bar if self.bar > 0 else inf


@dataclass(frozen=True)
class Tally:
    problems: int
    answered: int
    covered: int
    far_off: int
    worst_bars_off: float
    bar_per_error: float
    """The median. An error that is below the truth's doubt counts as the doubt."""
    relative_bar: float
    relative_error: float

    @staticmethod
    def of(results: list[Answer | None]) -> "Tally":
        """A problem without an answer is not covered."""
        answers = [answer for answer in results if answer]
        return Tally(
            problems=len(results),
            answered=len(answers),
            covered=sum(answer.bars_off <= 1 for answer in answers),
            far_off=sum(answer.bars_off > MOST_BARS_OFF for answer in answers),
            worst_bars_off=max((answer.bars_off for answer in answers), default=nan),
            bar_per_error=median([a.bar / max(a.error, a.truth.doubt) for a in answers] or [nan]),
            relative_bar=median([a.bar / abs(a.truth.value) for a in answers] or [nan]),
            relative_error=median([a.error / abs(a.truth.value) for a in answers] or [nan]),
        )

    def rules(self) -> dict[str, bool]:
        """What was found for each rule, and whether the rule holds."""
        coverage, ratio = self.covered / self.problems, self.bar_per_error
        return {
            f"the bar covers in {coverage:.1%} ({LEAST_COVERAGE:.0%} needed)": coverage >= LEAST_COVERAGE,
            f"errors above {MOST_BARS_OFF} bars: {self.far_off}": self.far_off == 0,
            f"problems without a value: {self.problems - self.answered}": self.answered == self.problems,
            f"median bar / error: {ratio:.1f} ({MOST_BAR_PER_ERROR} allowed)": ratio <= MOST_BAR_PER_ERROR,
        }
