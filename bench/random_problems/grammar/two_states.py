"""Nonlinear problems in two numbers: coordinates, or the coefficients of a field on two modes."""

import numpy as np

from random_problems.formula import Array, evaluate, sample, substitute
from random_problems.grammar.draw import Draw
from random_problems.grammar.ingredients import DRIVERS_IN_Y, HAMILTONIANS
from random_problems.grammar.statement import Drawn, Statement
from random_problems.truths.basis import Basis
from random_problems.truths.plane import Plane, Vector

# A semicolon parts the two coordinates.
DRIFTS = {
    "none": "0; 0",
    "rotation": "{wave} * q - {mild} * p + {place}; -{wave} * p - {mild} * q",
    "pendulum": "q; -{wave} * sin(p + {place}) - {size} * q",
    "double-well": "{mild} * (p - p^3) + {mild} * q; {place} - q",
    "stiff": "tanh(q) - {mild} * p; {steep} * (0.5 * sin(p) + {half} - q)",
    "coupled": "{size} * tanh(q - p + {place}); {size} * cos(p) - q",
}
DIFFUSIONS = {
    "even": "1; 1",
    "uneven": "1; 0.6",
    "stochastic-volatility": "0.8 + 0.3 * tanh(q); 1",
    "crossed": "0.8 + 0.2 * sin(q); 0.8 + 0.2 * cos(p)",
}
# Steps lie at multiples of a half.
PAYOFFS = {
    "basket": "max((p + q) / 2 - {half}, 0)",
    "best-of": "max(max(p, q) - {half}, 0)",
    "exchange": "max(p - q, 0)",
    "corner": "step(p - {half}) * step(q)",
    "distance": "sqrt(0.5 + (p - {place})^2 + q^2)",
    "bump": "exp(-{size} * ((p - {place})^2 + q^2))",
    "wave": "1 + sin(p + {place}) * cos({size} * q)",
}
DRIVERS = {"none": "0", "running": "{mild} * sqrt(1 + (p - q)^2)"} | HAMILTONIANS
DRIVERS |= {name: DRIVERS_IN_Y[name] for name in ("discount", "two-rates", "sine")}

REACTIONS = {
    "allen-cahn": "{mild} * (x - x^3)",
    "sine": "{size} * sin(x + {place})",
    "saturating": "{size} * tanh(x + {place}) - x",
    "burgers": "-{mild} * x * dx",
}
DENSITIES = {
    "square": "{mild} * (x - {place} * s)^2",
    "smooth": "sqrt(1 + (x - {place})^2)",
    "front": "1 + tanh(x - {place})",
}


def coordinates(draw: Draw) -> Drawn:
    drift, diffusion = draw.formula("drift", DRIFTS), draw.formula("diffusion", DIFFUSIONS)
    correlation = float(draw.name("correlation", "-0.6", "0.4")) if draw.chance(0.3) else 0
    can_stop = draw.chance(0.2)
    payoff = draw.formula(
        "payoff", {name: f for name, f in PAYOFFS.items() if not (can_stop and "step" in f)}
    )
    driver = (
        draw.formula("stopping", {"discount": "-{mild} * y"}) if can_stop else draw.formula("driver", DRIVERS)
    )

    def vector(pair: str) -> Vector:
        first, second = pair.split("; ")
        return lambda p, q: (evaluate(first, p=p, q=q), evaluate(second, p=p, q=q))

    def written_vector(pair: str) -> str:
        return _written("first * ({}) + second * ({})".format(*pair.split("; ")))

    statement = Statement(
        space=Basis("euclidean", 2),
        define={"first": [1, 0], "second": [0, 1]},
        drift=written_vector(drift),
        diffusion=written_vector(diffusion),
        noise=[[1, correlation], [correlation, 1]] if correlation else "1",
        terminal=_written(payoff),
        driver=_written(driver),
        obstacle=_written(payoff) if can_stop else None,
    )
    return statement, Plane(
        terminal=lambda p, q: evaluate(payoff, p=p, q=q),
        drift=vector(drift),
        diffusion=vector(diffusion),
        correlation=correlation,
        driver=driver,
        can_stop=can_stop,
    )


def reaction(draw: Draw) -> Drawn:
    """A heat equation with a pointwise nonlinear drift."""
    basis = Basis(draw.name("basis", "sine", "cosine", "legendre"), 2)
    # Only with Dirichlet's condition does Burgers' term conserve energy, and so not blow up.
    reactions = {name: f for name, f in REACTIONS.items() if name != "burgers" or basis.name == "sine"}
    drift, density = draw.formula("drift", reactions), draw.formula("payoff", DENSITIES)
    driver = draw.formula("driver", {name: f for name, f in DRIVERS.items() if name != "running"})
    diffusivity, start = draw.between(0.02, 0.3), f"{draw.tenths(-1, 1)} * sin(pi * s) + 0.5 * s"

    s, weights = basis.rule(4)
    values, slopes, centre = basis.at(s), basis.at(s, 1), basis.project(start)
    heat = -diffusivity * basis.gram(derivatives=(1, 1))

    def projected_drift(p: Array, q: Array) -> tuple[Array, Array]:
        states = np.column_stack([p, q]) + centre
        pointwise = sample(drift, "x", states @ values.T, dx=states @ slopes.T)
        return tuple((states @ heat + (pointwise * weights) @ values).T)

    statement = Statement(
        space=basis,
        generator="heat",
        coefficient=diffusivity,
        drift=drift,
        noise="0.64 / k",
        state=start,
        terminal=f"integral({density})",
        driver=_written(driver),
    )
    return statement, Plane(
        terminal=lambda p, q: (
            evaluate(density, x=(np.column_stack([p, q]) + centre) @ values.T, s=s) @ weights
        ),
        drift=projected_drift,
        diffusion=lambda p, q: (np.full_like(p, 0.64**0.5), np.full_like(q, 0.32**0.5)),
        driver=driver,
    )


def _written(formula: str) -> str:
    formula = formula.replace("z^2", "sum(zk^2)").replace("abs(z)", "sqrt(sum(zk^2))")
    return substitute(formula, p="xk[1]", q="xk[2]")
