"""Dicts, arrays and functions state what a file states."""

import math
import pickle
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special

import dbdp

X = np.array([0.3, -1.2, 0.7])
A = np.array([[1.0, 2, 0], [0, -1, 3], [4, 0, 1]])


def vector(**tables: dict[str, Any]) -> dbdp.Problem:
    space = {"basis": "euclidean", "modes": 3}
    return dbdp.Problem(space=space, **({"dynamics": {"horizon": 1}, "equation": {"terminal": 0}} | tables))


FUNCTIONS: list[Callable[[Any], Any]] = [
    lambda v: -(v[0] ** 2) + (-v[1]) ** 2 - (v[2] - (v[0] - 1)) / (2 * v[1]) * -3,
    lambda v: 2 ** v[0] ** 2 + (2 ** v[0]) ** 2 + abs(v[1]) ** -1.5 + np.float32(0.5) / v[2] / v[0],
    lambda v: np.sum(np.sin(v) * np.exp(-v) + np.tan(v) - np.arctan(v) * np.cosh(v) + np.log1p(np.square(v))),
    lambda v: np.mean(
        np.where(v > 0.5, v, X * v) + np.clip(v, -1, 0.5) + np.maximum(0, v) + np.heaviside(v, 0.5)
    ),
    lambda v: (
        ((v >= 0) & (v < 0.5)) @ X + ((v <= -1) | np.greater(X, v)) @ X + np.dot(~(v > 0), v) + (v != 5).sum()
    ),
    lambda v: v @ A @ X + X @ (A @ v) + np.linalg.norm(v) + np.max(v) - v.min(),
    lambda v: (special.erf(v) + special.ndtr(v) + np.sign(v) + np.hypot(v, 2) + np.expm1(v)).sum(),
]


@pytest.mark.parametrize("function", FUNCTIONS)
def test_a_function_means_what_numpy_computes(function: Callable[[Any], Any]) -> None:
    problem = vector(define={"xs": X}, start={"state": lambda xs: function(xs)})
    assert_allclose(problem.start, function(X), rtol=1e-12)


def test_fields_and_names() -> None:
    problem = dbdp.Problem(
        define={"lambda": 3, "bump": lambda s: s * (1 - s)},
        space={"basis": "legendre", "modes": 4},
        dynamics={"horizon": 1},
        start={
            "state": lambda bump, lambda_, unused=2: [
                lambda_ * dbdp.integral(bump) * unused,
                dbdp.at(dbdp.diff(bump), 0.25),
                dbdp.integral(dbdp.measured([0, 2, 0])),
                dbdp.project(bump)[0],
            ]
        },
        equation={"terminal": "0"},
    )
    assert_allclose(problem.start, [1, 0.5, 1, 1 / 6], rtol=1e-5)


def test_dicts_give_the_solution_of_the_file() -> None:
    Path("file.toml").write_text(
        '[space]\nbasis = "sine"\nmodes = 3\n[dynamics]\nhorizon = 1\ngenerator = { file = "a.csv" }\n'
        'noise = "1 / k^2"\n[start]\nstate = { values = "x.npy" }\n'
        '[equation]\nterminal = "integral((x - sin(pi * s))^2)"\n'
    )
    values = np.sin(np.linspace(0, np.pi, 9)) ** 3
    np.savetxt("a.csv", -A.T @ A / 10, delimiter=",")
    np.save("x.npy", values)
    problem = dbdp.Problem(
        space={"basis": "sine", "modes": np.int64(3), "length": None},
        dynamics={"horizon": 1, "generator": -A.T @ A / 10, "noise": lambda k: 1 / k**2},
        start={"state": {"values": values}},
        equation={"terminal": lambda x, s: dbdp.integral((x - np.sin(np.pi * s)) ** 2)},
    )
    assert dbdp.solve(problem, tolerance=0.1).value == dbdp.solve("file.toml", tolerance=0.1).value
    assert_allclose(pickle.loads(pickle.dumps(problem)).start, problem.start, rtol=0)


def test_a_change_leaves_the_arrays_of_other_formulas() -> None:
    problem = vector(define={"a": lambda k: X * k, "b": 0}, start={"state": "a + b"})
    once = problem.changed({"define.b": lambda k: A[0] / k})
    twice = once.changed({"start.state": lambda a, b: a + b + A[1]})
    assert_allclose(twice.start, X * [1, 2, 3] + A[0] / [1, 2, 3] + A[1])


@pytest.mark.parametrize(
    ("terminal", "words"),
    [
        (lambda xk: 1 if xk[0] > 0 else 0, r"equation.terminal.*cannot branch.*np.where"),
        (lambda xk: max(xk[0], 0), "np.maximum"),
        (lambda xk: math.sin(xk[0]), "np.sin for math.sin"),
        (lambda xk: sum(xk), r"np.sum\(xk\)"),
        (lambda xk: xk[-1], "whole number from 0"),
        (lambda xk: np.floor(xk), "np.floor has no formula"),
        (lambda xk: np.sum(xk, axis=0), "no `axis`"),
        (lambda xk: np.array([xk[0]]), "return a list"),
        (lambda xk: xk[0] * np.nan, "finite"),
        (lambda state: state[0], "unknown name `state`"),
        (lambda xk: None, "is None"),
        (object(), "give a number"),
        (np.array([np.nan]), "not finite"),
    ],
)
def test_a_mistake_says_what_to_write(terminal: object, words: str) -> None:
    with pytest.raises(dbdp.InputError, match=words):
        vector(equation={"terminal": terminal})


def test_keys_are_checked_by_the_reader_of_files() -> None:
    with pytest.raises(ValueError, match="did you mean `horizon`"):
        vector(dynamics={"horizn": 1})
    with pytest.raises(dbdp.InputError, match="same length"):
        vector(start={"state": {"values": [[1, 2], [3]]}})
    with pytest.raises(dbdp.InputError, match="did you mean `heat-control`"):
        dbdp.Problem.load("heat-contrl")
    assert "heat-control" in dbdp.catalogue()


@pytest.mark.parametrize(
    ("name", "changes", "shape"),
    [
        ("heat-control", {"space.modes": 4}, (17,)),
        ("wave", {"space.modes": 4}, (34,)),
        ("heat-control", {"space.modes": [3, 4]}, (17, 17)),
    ],
)
def test_values_and_coefficients_undo_each_other(
    name: str, changes: dict[str, Any], shape: tuple[int, ...]
) -> None:
    problem = dbdp.Problem.load(name, set=changes)
    for leading in [(), (1,), (2, 5)]:
        x = np.random.default_rng(0).normal(size=(*leading, problem.dimension))
        values = problem.values(x, 17)
        assert values.shape == leading + shape
        assert_allclose(problem.coefficients(values), x, atol=1e-12, strict=True)


def test_values_are_those_of_the_basis() -> None:
    problem = dbdp.Problem.load("heat-control", set={"space.modes": 2})
    s = problem.points(9)["s"]
    assert_allclose(problem.values([0, 1], 9), np.sqrt(2) * np.sin(2 * np.pi * s), atol=1e-12)
