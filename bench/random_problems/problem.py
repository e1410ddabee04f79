"""The problems of a seed, each with its truth."""

import hashlib
import json
import os
from dataclasses import asdict, dataclass
from functools import cache
from itertools import count
from pathlib import Path

import numpy as np

from random_problems.grammar import many_states, one_state, two_states
from random_problems.grammar.draw import Draw
from random_problems.grammar.statement import Model
from random_problems.grammar.units import Units
from random_problems.truths.truth import Truth

PACKAGE = Path(__file__).resolve().parent
CACHE = Path(os.environ.get("CARGO_TARGET_DIR", PACKAGE.parent.parent / "target"), "truths")

FAMILIES = {
    "expectation": one_state.expectation,
    "semilinear": one_state.semilinear,
    "control": one_state.control,
    "stopping": one_state.stopping,
    "jumps": one_state.jumps,
    "finance": one_state.finance,
    "plane": two_states.coordinates,
    "reaction": two_states.reaction,
    "reduction": many_states.reduction,
    "rare": many_states.rare,
    "cole-hopf": many_states.cole_hopf,
    "pointwise": many_states.pointwise,
    "riccati": many_states.riccati,
    "lyapunov": many_states.lyapunov,
    "field-jumps": many_states.field_jumps,
    "multiplicative": many_states.multiplicative,
}


@dataclass(frozen=True)
class Problem:
    number: int
    family: str
    ingredients: list[str]
    text: str
    truth: Truth
    redraws: int
    """How many draws before this one had too doubtful a truth."""


def problem(seed: int, number: int) -> Problem:
    """The families take turns, so that a small set has them all."""
    family = list(FAMILIES)[number % len(FAMILIES)]
    for redraws in count():
        draw = Draw(f"{seed} {number} {redraws}")
        statement, model = FAMILIES[family](draw)
        units = Units.drawn(draw, statement)
        text = units.file(statement)
        truth = _cached_truth(text + repr(units), model)
        if truth.is_sharp():
            break
    return Problem(number, family, draw.ingredients, text, units.truth(truth), redraws)


@cache
def _source() -> bytes:
    return b"".join(path.read_bytes() for path in sorted(PACKAGE.rglob("*.py")))


def _cached_truth(key: str, model: Model) -> Truth:
    """A change to the code that computes truths also changes the name of the file."""
    path = CACHE / f"{hashlib.sha256(_source() + key.encode()).hexdigest()[:24]}.json"
    try:
        return Truth(**json.loads(path.read_text()))
    except (FileNotFoundError, json.JSONDecodeError):
        # A scheme that overflows has a doubt that is not finite, and its problem is drawn again.
        with np.errstate(all="ignore"):
            truth = model.truth()
        CACHE.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(asdict(truth)))
        return truth
