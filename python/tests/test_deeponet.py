"""Fitting an operator from arrays."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import dbdp

DOMAIN, RANGE = dbdp.Basis("cosine", 2), dbdp.Basis("cosine", 6)


def functions(points: int, count: int = 500) -> np.ndarray:
    a, b = np.random.default_rng(points).uniform(-1, 1, (2, count, 1))
    return np.asarray(a + b * np.cos(np.linspace(0, np.pi, points)))


def test_it_learns_an_operator_and_applies_it_on_other_grids() -> None:
    x, lines = functions(33), list[str]()
    model, error = dbdp.DeepOnet.fit(x, np.exp(x), DOMAIN, RANGE, hidden=[32, 32], progress=lines.append)
    assert error["dropped"] < error["absolute"] and error["relative"] < 0.02
    assert len(lines) == 10 and lines[-1].startswith("Step 4000 of 4000")
    new = functions(9, 20) / 2
    assert_allclose(model(new), np.exp(new), atol=0.05)
    assert_allclose(model(new[0], grid=17)[::2], model(new)[0], atol=1e-5)
    model.save("model.safetensors")
    for copy in [pickle.loads(pickle.dumps(model)), dbdp.DeepOnet.load("model.safetensors")]:
        assert_array_equal(copy(new), model(new))


def test_it_learns_a_number_from_a_function_on_a_rectangle() -> None:
    x = functions(5)[:, :, None] * np.ones(5)
    bases = dbdp.Basis("cosine", [2, 2], [1, 2]), dbdp.Basis("euclidean", 1)
    model, _ = dbdp.DeepOnet.fit(x, x[:, 0, :1], *bases, hidden=[8], steps=3000, progress=False)
    assert_allclose(model(x[:9] / 2), x[:9, 0, :1] / 2, atol=0.05)


def test_bad_input_is_refused() -> None:
    x = functions(9)
    with pytest.raises(dbdp.InputError, match="as many of each"):
        dbdp.DeepOnet.fit(x, x[1:], DOMAIN, RANGE)
    with pytest.raises(dbdp.InputError, match="`sine`"):
        dbdp.DeepOnet.fit(x, x, dbdp.Basis("sin", 2), RANGE)
    with pytest.raises(dbdp.InputError, match="number of steps"):
        dbdp.DeepOnet.fit(x, x, DOMAIN, RANGE, steps=0)
