"""A solution in Python is the command's."""

import json
import multiprocessing
import pickle
import sys
from pathlib import Path

import numpy as np
import pytest
from conftest import Command
from numpy.testing import assert_allclose, assert_array_equal
from scipy.integrate import solve_ivp

import dbdp

STATES = np.random.default_rng(0).normal(size=(2, 5, 8)) * 0.3 / np.arange(1, 9)


def files(folder: str) -> dict[str, bytes]:
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def test_a_solve_gives_the_bytes_of_the_command(rod: dbdp.Solution, command: Command) -> None:
    run = command("solve", "heat-control", "--set", "space.modes=8", "--out", "theirs", "--json")
    rod.save("saved")
    dbdp.solve(
        dbdp.Problem.load("heat-control", set={"space.modes": 8}), out="ours", threads=1, progress=False
    )
    assert files("theirs") == files("saved") == files("ours")
    assert json.loads(run.stdout) == rod.summary == dbdp.Solution.load("theirs").summary
    with pytest.raises(dbdp.InputError, match="exists"):
        rod.save("saved")
    rod.save("saved", overwrite=True)


def test_evaluations_are_those_of_the_command(rod: dbdp.Solution, command: Command) -> None:
    rod.save("rod")
    np.save("x.npy", STATES.reshape(10, 8))
    command("eval", "rod", "--time=0.3", "--coefficients=x.npy", "--gradient", "--control", "--out=at.npy")
    theirs, ours = np.load("at.npy").reshape(2, 5), rod.evaluate(0.3, STATES, gradient=True, control=True)
    assert list(ours) == list(theirs.dtype.names)
    for name, values in ours.items():
        assert_array_equal(values, theirs[name], strict=True)
    for name in ["u", "z", "gradient", "control", "forcing"]:
        assert_array_equal(getattr(rod, name)(0.3, np.asfortranarray(STATES)), theirs[name], strict=True)
    assert rod.evaluate(0.3, STATES, grid=7)["z"].shape == (2, 5, 7)
    assert isinstance(rod.u(0.3, list(STATES[0, 0])), float)
    assert rod.control(0.3, np.empty((0, 8))).shape == (0, 8)


def test_one_state_at_any_time_agrees_with_many(rod: dbdp.Solution) -> None:
    x = STATES[0, 0]
    for t in [0, 1, *np.random.default_rng(1).random(50)]:
        for method in [rod.control, rod.gradient, rod.forcing]:
            assert_allclose(method(t, x), method(t, [x])[0], atol=2e-5, strict=True)


def test_the_feedback_is_optimal_in_an_integrator_of_the_user(rod: dbdp.Solution) -> None:
    k = np.arange(1, 9)
    decay, gain = 0.02 * (np.pi * k) ** 2, 0.5 / k

    def closed_loop(t: float, y: np.ndarray) -> np.ndarray:
        x, a = y[:-1], rod.control(t, y[:-1])
        return np.append(-decay * x + gain * a, x @ x + a @ a / 4)

    end = solve_ivp(closed_loop, (0, 1), np.append(rod.problem.start, 0), rtol=1e-7).y[:, -1]
    # Without noise, the least cost is that of Riccati's equation.
    riccati = solve_ivp(lambda _, p: 1 - 2 * decay * p - 4 * gain**2 * p**2, (0, 1), np.ones(8), rtol=1e-9)
    assert end[-1] + end[:-1] @ end[:-1] == pytest.approx(riccati.y[:, -1] @ rod.problem.start**2, rel=1e-4)


@pytest.mark.parametrize(
    ("t", "x", "words"),
    [
        (2, STATES[0, 0], "the time is 2"),
        (2, STATES, "the time is 2"),
        (0, STATES.T, "last axis"),
        (0, STATES[0, 0] * np.nan, "finite"),
    ],
)
def test_bad_states_are_refused(rod: dbdp.Solution, t: float, x: np.ndarray, words: str) -> None:
    for method in [rod.u, rod.control]:
        with pytest.raises(dbdp.InputError, match=words):
            method(t, x)


def test_it_pickles_and_shows_itself(rod: dbdp.Solution) -> None:
    copy = pickle.loads(pickle.dumps(rod))
    assert_array_equal(copy.u(0.5, STATES), rod.u(0.5, STATES))
    assert copy.report() == rod.report() and "<svg" in rod.report()
    assert "&lt;svg" in rod._repr_html_() and "<style" not in rod._repr_html_()
    assert str(rod).startswith("u(0, start) = 0.54") and "reached" in repr(rod)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks by default")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_worker_has_threads_of_its_own(rod: dbdp.Solution) -> None:
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_array_equal(pool.apply_async(rod.u, (0.5, STATES)).get(60), rod.u(0.5, STATES))


def test_named_controls_steer_an_integrator_at_the_cost_of_riccati() -> None:
    problem = dbdp.Problem(
        define=dict(price=1.0),
        space=dict(basis="euclidean", modes=1),
        dynamics=dict(horizon=1, drift=lambda push: push, noise=0),
        start=dict(state=1),
        controls=dict(push={}),
        equation=dict(cost=lambda xk, push, price: np.sum(xk**2) + price * push**2, terminal=0),
    )
    solution = dbdp.solve(problem, sensitivities=True, progress=False)

    def plant(t: float, y: np.typing.NDArray[np.float64]) -> list[float]:
        push = solution.control(t, y[:1])["push"]
        return [push, y[0] ** 2 + push**2]

    assert solve_ivp(plant, (0, 1), [1, 0], rtol=1e-8).y[1, -1] == pytest.approx(np.tanh(1), rel=1e-4)
    assert solution.control(0, np.ones((3, 2, 1)))["push"].shape == (3, 2)
    # The derivative of sqrt(c) tanh(1 / sqrt(c)) at 1.
    slope = solution.sensitivities["price"]
    assert slope and slope["value"] == pytest.approx(
        (np.tanh(1) - np.cosh(1) ** -2) / 2, abs=2 * slope["error"]
    )
    assert solution.bounds is None
