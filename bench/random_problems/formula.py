"""The formulas of problem files, as text and as NumPy functions."""

import re
from functools import cache
from types import CodeType

import numpy as np

Array = np.ndarray

_BUILT_IN = {name: getattr(np, name) for name in ("sin", "cos", "exp", "log", "sqrt", "tanh", "abs", "pi")}
_BUILT_IN |= {"max": np.maximum, "min": np.minimum, "step": lambda a: np.heaviside(a, 1)}


@cache
def _compiled(formula: str) -> CodeType:
    return compile(formula.replace("^", "**").replace("nonlocal", "nonlocal_"), formula, "eval")


def evaluate(formula: str, **variables: Array | float) -> Array:
    """The value point by point. Python reserves `nonlocal`, so that variable is `nonlocal_`."""
    return eval(_compiled(formula), _BUILT_IN, variables)


def sample(formula: str, name: str, points: Array, **others: Array | float) -> Array:
    """The value at each point, also where the formula is constant."""
    return evaluate(formula, **{name: points}, **others) + np.zeros_like(points)


def substitute(formula: str, **meanings: str) -> str:
    """Replaces names, all at once. In a meaning, `{}` is the name with its index, such as `xk[1]`."""
    return re.sub(
        r"\b([a-z]+)\b(\[\d+\])?", lambda name: meanings.get(name[1], "{}").format(name[0]), formula
    )


def total(*terms: str) -> str:
    return " + ".join(term for term in terms if term != "0") or "0"


def product(factor: float | str, formula: str) -> str:
    """A factor that is a formula must have its own brackets."""
    factor = factor if isinstance(factor, str) else f"{factor:.14g}"
    if "0" in (factor, formula):
        return "0"
    if "1" in (factor, formula):
        return formula if factor == "1" else factor
    return f"{factor} * ({formula})"
