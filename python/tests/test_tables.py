"""Files that pandas writes give the clean file's result, or a message that names the cause."""

import itertools
import json
from typing import Any

import numpy as np
import pandas as pd
import pytest
from conftest import Command
from numpy.testing import assert_allclose

import dbdp

GRID = np.linspace(0, 1, 5)
VALUES = np.array([0.0, 0.7, 1.0, 0.6, 0.0])
ROWS = np.outer([1.5, -0.5, 0.25], VALUES + 0.1)
CORRELATION = np.array([[1, 0.5, 0.2], [0.5, 1, 0.3], [0.2, 0.3, 1]])
DIALECTS: list[dict[str, Any]] = [{}, {"sep": ";", "decimal": ","}, {"sep": "\t"}, {"sep": " "}]


def start(state: object, **define: object) -> np.ndarray:
    space = {"basis": "sine", "modes": 3}
    return dbdp.Problem(
        define=define, space=space, dynamics={"horizon": 1}, start={"state": state}, equation={"terminal": 0}
    ).start


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize(
    ("table", "options"),
    [
        (pd.Series(VALUES), {}),
        (pd.Series(VALUES), {"index": False, "header": False}),
        (pd.Series(VALUES, name="u"), {}),
        (pd.Series(VALUES, name="u"), {"index": False}),
        (pd.Series(VALUES, index=GRID), {}),
        (pd.Series(VALUES, index=pd.Index(GRID, name="s")), {}),
        (pd.Series(VALUES, index=list("abcde")), {}),
        (pd.DataFrame({"s": GRID, "u": VALUES}), {}),
        (pd.DataFrame([VALUES]), {}),
        (pd.DataFrame([VALUES], columns=GRID), {}),
        (pd.DataFrame([VALUES]).rename_axis("run"), {}),
        (pd.DataFrame([VALUES]).add_prefix("p").rename_axis("run"), {}),
    ],
)
def test_one_function(table: pd.Series, options: dict[str, Any], dialect: dict[str, Any]) -> None:
    table.to_csv("x.csv", **options, **dialect)
    if "decimal" in dialect and "index" in options:
        with pytest.raises(dbdp.InputError, match="decimal comma"):
            start({"values": "x.csv"})
    else:
        assert_allclose(start({"values": "x.csv"}), start({"values": VALUES}), atol=1e-12)


def test_an_index_of_uneven_points_or_of_times_is_data() -> None:
    points = GRID**2
    pd.Series(VALUES, index=points).to_csv("x.csv")
    assert_allclose(start({"values": "x.csv"}), start({"values": np.c_[points, VALUES]}))
    assert not np.allclose(start({"values": "x.csv"}), start({"values": VALUES}))
    drifts = [
        dbdp.Problem(
            define={"g": {"table": table}},
            space={"basis": "euclidean", "modes": 1},
            dynamics={"horizon": 1, "drift": "g"},
            equation={"terminal": 0},
        )
        for table in ["x.csv", np.c_[points, VALUES]]
    ]
    assert_allclose(*(dbdp.simulate(problem, paths=1)["x"] for problem in drifts))


@pytest.mark.parametrize(
    ("table", "options", "cause"),
    [
        (pd.Series(VALUES), {"index": False}, "line 1: this may be a header that numbers"),
        (pd.Series([3, 1, 2]), {"index": False}, "line 1: this may be a header that numbers"),
        (pd.DataFrame([VALUES], columns=GRID), {"index": False}, "header with the points"),
        (pd.DataFrame([VALUES], columns=GRID**2), {}, "not an even grid"),
        (pd.DataFrame([VALUES], columns=GRID + 0.1), {}, "not an even grid"),
        (pd.Series(VALUES).rename_axis("i"), {}, "numbers the rows"),
        (pd.Series([1.0, np.nan, 2.0]), {}, "line 3"),
    ],
)
def test_what_is_ambiguous_is_refused(table: pd.Series, options: dict[str, Any], cause: str) -> None:
    table.to_csv("x.csv", **options)
    with pytest.raises(dbdp.InputError, match=cause):
        start({"values": "x.csv"})


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("names", [None, ["oil", "gas 2", "10Y"], [0.25, 1.0, 5.0]])
def test_a_correlation_matrix(names: list[Any] | None, dialect: dict[str, Any]) -> None:
    def paths(noise: object) -> np.ndarray:
        problem = dbdp.Problem(
            space={"basis": "euclidean", "modes": 3},
            dynamics={"horizon": 1, "noise": noise},
            equation={"terminal": 0},
        )
        return np.asarray(dbdp.simulate(problem, paths=2, steps=1)["x"])

    table = pd.DataFrame(CORRELATION, index=names, columns=names)
    layouts: list[dict[str, Any]] = [{}, {"index": False}, {"index_label": "asset"}]
    for options in layouts:
        table.to_csv("q.csv", **options, **dialect)
        assert_allclose(paths({"file": "q.csv"}), paths(CORRELATION), err_msg=str(options))
    table.iloc[::-1].to_csv("q.csv", **dialect)
    with pytest.raises(dbdp.InputError, match="another order"):
        paths({"file": "q.csv"})


def test_rows_of_states_are_never_misread(rod: dbdp.Solution, command: Command) -> None:
    rod.save("rod")
    clean, refused = rod.u(0, rod.problem.coefficients(ROWS)), set()
    indices = {
        "plain": None,
        "run": pd.Index([0, 1, 2], name="run"),
        "words": pd.Index(["cold rod", "warm", "hot"], name="case"),
        "dates": pd.date_range("2024-01-01", periods=3, freq="7h", name="day"),
        "levels": pd.MultiIndex.from_arrays([[0, 0, 1], [0, 1, 0]]),
    }
    columns = {"numbered": None, "named": [f"p{j}" for j in range(5)], "points": GRID}
    layouts: list[tuple[str, dict[str, Any]]] = [(index, {}) for index in indices] + [
        ("plain", {"index": False}),
        ("plain", {"header": False}),
        ("plain", {"index_label": False}),
    ]
    for (index, options), names in itertools.product(layouts, columns):
        pd.DataFrame(ROWS, index=indices[index], columns=columns[names]).to_csv("x.csv", **options)
        run = command("eval", "rod", "--time=0", "--values=x.csv", "--json")
        if run.returncode == 0:
            assert_allclose(json.loads(run.stdout)["u"], clean, err_msg=f"{index} {options} {names}")
        else:
            assert "may be a header" in run.stderr or "may label the rows" in run.stderr
            refused.add(next(iter(options), index))
    assert refused <= {"index", "header"}
