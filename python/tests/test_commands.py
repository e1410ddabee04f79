"""The commands as functions."""

import _thread
import json
import threading
from pathlib import Path

import numpy as np
import pytest
from conftest import Command
from numpy.testing import assert_allclose, assert_array_equal

import dbdp

# u(0, 0) = c, but only a positive c gives it a value.
SQUARE = dbdp.Problem(
    define={"c": 1},
    space={"basis": "euclidean", "modes": 1},
    dynamics={"horizon": 1},
    equation={"terminal": lambda c, xk: np.sqrt(c * (1 + xk[0] ** 2)) ** 2 - c},
)


def test_errors_have_the_messages_of_the_command(command: Command) -> None:
    for error, status, key, value in [
        (dbdp.InputError, 2, "space.modes", 0),
        (dbdp.RunError, 1, "equation.terminal", "log(xk[1])"),
    ]:
        with pytest.raises(error) as raised:
            dbdp.solve("heat-control", set={key: value}, progress=False)
        run = command("solve", "heat-control", f"--set={key}={json.dumps(value)}", "--quiet")
        assert (run.returncode, run.stderr) == (status, f"error: {raised.value}\n")
    with pytest.raises(dbdp.InputError, match="similar argument exists: '--tolerance'"):
        dbdp.solve(SQUARE, tolerence=1e-3)  # type: ignore[call-arg]


def test_a_short_answer_warns_and_can_be_tightened(capsys: pytest.CaptureFixture[str]) -> None:
    with pytest.warns(dbdp.AccuracyWarning, match="budget"):
        rough = dbdp.solve("heat-control", set={"space.modes": 4}, tolerance=2e-4, budget=0, seed=3)
    assert rough.outcome == "out-of-budget" and "Round 1" in capsys.readouterr().err
    tight = dbdp.solve(rough, budget=60, progress=False)
    assert tight.outcome == "reached" and tight.summary["settings"]["seed"] == 3
    assert capsys.readouterr().err == ""


def test_ctrl_c_keeps_the_best_answer_while_other_threads_run() -> None:
    heard = threading.Event()

    def press_ctrl_c() -> None:
        heard.wait()
        _thread.interrupt_main()

    threading.Thread(target=press_ctrl_c, daemon=True).start()
    with pytest.warns(dbdp.AccuracyWarning, match="interrupted"):
        solution = dbdp.solve(
            "heat-control", tolerance=1e-6, progress=lambda line: heard.set() if "±" in line else None
        )
    assert solution.outcome == "interrupted"
    assert abs(solution.value - 0.54458) < 2 * solution.error + 1e-5


def test_a_sweep_goes_on_after_a_solve_that_fails() -> None:
    with pytest.warns(dbdp.AccuracyWarning, match="define.c=-1"):
        sweep = dbdp.sweep(SQUARE, "define.c", np.array([1, -1, 2.5]), out="out", progress=False)
    assert_allclose(sweep.values, [1, np.nan, 2.5], rtol=3e-3)
    assert [row["define.c"] for row in sweep.rows] == [1, -1, 2.5]
    assert [solution and solution.value for solution in sweep.solutions] == [
        row["value"] for row in sweep.rows
    ]
    assert Path("out/sweep.csv").read_text() == f"{sweep}\n"


def test_a_sweep_takes_functions() -> None:
    terminals = [lambda xk, power=power: (xk @ [2.0]) ** power for power in [1, 2]]
    sweep = dbdp.sweep(SQUARE, "equation.terminal", terminals, progress=False)
    assert_allclose(sweep.values, [0, 4], atol=2e-2)


def test_paths_are_those_of_the_command(rod: dbdp.Solution, command: Command) -> None:
    rod.save("rod")
    command("simulate", "rod", "--paths=70", "--steps=6", "--every=4", "--grid=5", "--out=paths.npy")
    theirs, ours = np.load("paths.npy"), dbdp.simulate(rod, paths=70, steps=6, every=4, grid=5)
    for name in ["x", "y", "z"]:
        assert_array_equal(ours[name], theirs[name], strict=True)
    assert_array_equal(ours["t"], theirs["t"][0])
    assert_array_equal(ours["s"], np.linspace(0, 1, 5))
    plain = dbdp.simulate("wave", set={"space.modes": 4}, paths=3)
    assert plain["x"].shape == plain["v"].shape == (3, 101, 4)
    with pytest.raises(dbdp.InputError, match="GB"):
        dbdp.simulate(rod, paths=10**9)


def test_the_cost_of_the_feedback_is_the_value(rod: dbdp.Solution) -> None:
    result = dbdp.simulate(rod, controlled=True, keep=False, paths=1000)
    assert (
        abs(result["cost"] - rod.value)
        < rod.error + 3 * result["error"]
        < result["uncontrolled"]["cost"] - rod.value
    )


def test_converge_and_diagnose_are_those_of_the_command(rod: dbdp.Solution, command: Command) -> None:
    rod.save("rod")
    found = dbdp.converge(rod.problem, progress=False)
    assert found == json.loads(command("converge", "heat-control", "--set=space.modes=8", "--json").stdout)
    terms = dbdp.diagnose(rod, paths=64)
    assert terms.pop("text") + "\n" == command("diagnose", "rod", "--paths=64").stdout
    assert terms == json.loads(command("diagnose", "rod", "--paths=64", "--json").stdout)
