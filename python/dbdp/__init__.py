"""Nonlinear Kolmogorov equations on Hilbert spaces: values, optimal feedbacks and prices, with error bars.

>>> solution = dbdp.solve("heat-control", tolerance=1e-3)
>>> solution.value, solution.error
>>> solution.control(0.5, solution.problem.start)
"""

from ._commands import Sweep, converge, diagnose, simulate, solve, sweep
from ._deeponet import Basis, DeepOnet
from ._errors import AccuracyWarning, Error, InputError, RunError
from ._formula import (
    Formula,
    apply,
    at,
    diff,
    erf,
    field,
    integral,
    measured,
    normal_cdf,
    project,
    step,
    w,
    z,
)
from ._native import __version__
from ._problem import Problem, catalogue
from ._solution import Solution

__all__ = [
    "AccuracyWarning",
    "Basis",
    "DeepOnet",
    "Error",
    "Formula",
    "InputError",
    "Problem",
    "RunError",
    "Solution",
    "Sweep",
    "__version__",
    "apply",
    "at",
    "catalogue",
    "converge",
    "diagnose",
    "diff",
    "erf",
    "field",
    "integral",
    "measured",
    "normal_cdf",
    "project",
    "simulate",
    "solve",
    "step",
    "sweep",
    "w",
    "z",
]
