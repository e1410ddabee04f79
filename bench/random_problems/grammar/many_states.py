"""Costs and payoffs on linear dynamics in many dimensions."""

from dataclasses import replace

import numpy as np

from random_problems.formula import Array, product, sample, substitute, total
from random_problems.grammar import ingredients, systems
from random_problems.grammar.draw import Draw
from random_problems.grammar.ingredients import JUMP_SIZES, PAYOFFS
from random_problems.grammar.statement import Drawn, Statement
from random_problems.grammar.systems import System
from random_problems.truths.gaussian import Pointwise, Reduced
from random_problems.truths.jumps import Jumps, marks
from random_problems.truths.riccati import Quadratic

HALF_SQUARE_OF_Z = "sum(zk^2) / 2"


def reduction(draw: Draw) -> Drawn:
    system = systems.any_system(draw)
    return _reduced(draw, system, draw.formula("payoff", PAYOFFS), discount=ingredients.discount(draw, 0.4))


def rare(draw: Draw) -> Drawn:
    """Much or all of the value comes from 2.5 to 5 deviations out."""
    system, far, slope = systems.any_system(draw), draw.tenths(2.5, 5), draw.tenths(1.5, 3)
    payoffs = {
        "far-call": f"max(p - {far}, 0)",
        "far-step": f"step(-p - {far})",
        "far-bump": f"exp(-4 * (p - {far})^2)",
        "disaster": f"1 + 0.2 * tanh(p) + {np.exp(far**2 / 2):.2g} * step(p - {far})",
        "heavy-tail": f"exp({slope} * p - {slope**2 / 2:.2g})",
    }
    return _reduced(draw, system, draw.formula("payoff", payoffs), discount=ingredients.discount(draw, 0.2))


def cole_hopf(draw: Draw) -> Drawn:
    system, control = systems.any_system(draw), ingredients.control(draw)
    # It costs about `far`² / (2 control) to get there, so the far well is sometimes the better one.
    far = round(draw.between(0.7, 2.2) * max(control, 2) ** 0.5, 1)
    wells = {
        "hidden-well": f"1 - 2 * exp(-{{size}} * (p - {far})^2)",
        "two-wells": f"min({{mild}} * p^2, (p - {far})^2 - 1.5)",
        "hilltop": f"((p / {far})^2 - 1)^2",
    }
    return _reduced(
        draw, system, draw.formula("payoff", wells if draw.chance(0.4) else PAYOFFS), control=control
    )


def pointwise(draw: Draw) -> Drawn:
    system = systems.field(draw)
    basis, discount = system.statement.space, ingredients.discount(draw, 0.3)
    law, modes = system.dynamics.run(1)[0], slice(basis.modes)
    unit = _rounded(np.sqrt((law.mean**2 + law.covariance.diagonal())[modes].sum() / basis.length))
    payoff = draw.formula("payoff", PAYOFFS)
    weight = systems.shape(draw, "weight", basis) if draw.chance(0.4) else "1"
    densities = {"front": "{size} * tanh(0.5 * p + {place})", "wave": "{size} * cos(0.5 * p)"}
    running = draw.formula("source", densities) if draw.chance(0.3) else "0"

    def integral(density: str) -> str:
        return "0" if density == "0" else f"integral({substitute(density, p=f'(x / {unit})')})"

    statement = replace(
        system.statement,
        terminal=integral(payoff if weight == "1" else f"({weight}) * ({payoff})"),
        driver=total(integral(running), product(-discount, "y")),
    )
    return statement, Pointwise(
        dynamics=system.dynamics,
        basis=basis,
        unit=unit,
        payoff=payoff,
        weight=weight,
        running=running,
        discount=discount,
    )


def riccati(draw: Draw) -> Drawn:
    return _quadratic(draw, systems.any_system(draw), control=ingredients.control(draw))


def lyapunov(draw: Draw) -> Drawn:
    return _quadratic(draw, systems.any_system(draw))


def field_jumps(draw: Draw) -> Drawn:
    """A quadratic cost sees compensated jumps only through their covariance."""
    system = systems.field(draw)
    basis, dynamics = system.statement.space, system.dynamics
    rate, size, shape = (
        draw.between(0.3, 5),
        draw.formula("jump", JUMP_SIZES),
        systems.shape(draw, "kick", basis),
    )
    points, chances = marks(4000)
    kick = np.pad(basis.project(shape), (len(dynamics.start) - basis.modes, 0))
    statement = replace(system.statement, jumps=Jumps(rate, f"({size}) * ({shape})"))
    jump_covariance = rate * (chances @ sample(size, "mark", points) ** 2) * np.outer(kick, kick)
    statement, model = _quadratic(draw, System(statement, dynamics))
    return statement, replace(model, jump_covariance=jump_covariance)


def multiplicative(draw: Draw) -> Drawn:
    """The noise multiplies the field point by point."""
    system, strength = systems.field(draw, ("heat", "shift"), has_diagonal_noise=True), draw.between(0.2, 0.6)
    dynamics, basis = system.dynamics, system.statement.space
    statement = replace(system.statement, diffusion=product(dynamics.loudness, f"{strength} * x"))
    statement, model = _quadratic(draw, System(statement, replace(dynamics, noise=0 * dynamics.noise)))
    deviations = strength * np.sqrt(dynamics.noise.diagonal())
    return statement, replace(model, multipliers=deviations[:, None, None] * basis.products())


def _rounded(number: float | Array) -> float:
    return float(f"{number:.2g}")


def _reduced(draw: Draw, system: System, payoff: str, control: float = 0, discount: float = 0) -> Drawn:
    formula, row = _linear_form(draw, system)
    mean, deviation = system.dynamics.run(1)[0].along(row)
    unit = _rounded(deviation)
    centre = round(float(mean) / unit, 1) + 0.0
    statement = replace(
        system.statement,
        terminal=substitute(payoff, p=f"({formula} / {unit} - {centre})"),
        driver=total(product(-control, HALF_SQUARE_OF_Z), product(-discount, "y")),
    )
    return statement, Reduced(
        dynamics=system.dynamics,
        row=row / unit,
        centre=centre,
        payoff=payoff,
        control=control,
        discount=discount,
    )


def _quadratic(draw: Draw, system: System, control: float = 0) -> tuple[Statement, Quadratic]:
    terminal, terminal_form = _square(draw, "payoff", system)
    running, running_form, weight = "0", 0 * terminal_form, "1"
    discount = ingredients.discount(draw, 0.3)
    if draw.chance(0.6):
        (running, running_form), weight = (
            _square(draw, "source", system),
            ingredients.modulation(draw, "source", 0.3),
        )
    driver = total(product(weight, running), product(-discount, "y"), product(-control, HALF_SQUARE_OF_Z))
    return replace(system.statement, terminal=terminal, driver=driver), Quadratic(
        dynamics=replace(system.dynamics, clock=draw.clock),
        terminal=terminal_form,
        running=running_form,
        weight=weight,
        discount=discount,
        control=control,
    )


def _linear_form(draw: Draw, system: System) -> tuple[str, Array]:
    """A formula of the state, and its row of coefficients."""
    basis = system.statement.space
    if basis.name == "euclidean":
        index = draw.among(*range(basis.modes))
        return draw.among(("sum(xk)", np.ones(basis.modes)), (f"xk[{index + 1}]", np.eye(basis.modes)[index]))
    if draw.chance(0.3):
        draw.name("weight", "point")
        s = _rounded(basis.length * draw.tenths(0.1, 0.9))
        return f"at(x, {s})", system.on_x(basis.at(np.array([s]))[0])
    weight = systems.shape(draw, "weight", basis)
    return f"integral(({weight}) * x)", system.on_x(basis.project(weight))


def _square(draw: Draw, role: str, system: System) -> tuple[str, Array]:
    """A formula of the state X, and its quadratic form in (X, 1)."""
    basis, target = system.statement.space, draw.tenths(-1, 1)
    if draw.name(role, "norm", "norm", "one-direction") == "one-direction":
        formula, row = _linear_form(draw, system)
        return f"({formula} - {target})^2", np.outer(np.append(row, -target), np.append(row, -target))
    if basis.name == "euclidean":
        formula, ones, volume = f"sum((xk - {target})^2)", np.ones(basis.modes), float(basis.modes)
    else:
        formula, ones, volume = f"integral((x - {target})^2)", basis.project("1"), basis.length
    cross = -target * system.on_x(ones)[:, None]
    return formula, np.block(
        [[system.on_x(np.eye(basis.modes)), cross], [cross.T, np.array([[volume * target**2]])]]
    )
