"""Nonlinear problems in one number, which may be a reduction of many coordinates or of a field."""

from dataclasses import replace
from math import exp

from random_problems.formula import product, substitute, total
from random_problems.grammar import ingredients
from random_problems.grammar.draw import Draw
from random_problems.grammar.ingredients import DRIVERS_IN_Y, HAMILTONIANS, JUMP_SIZES, PAYOFFS
from random_problems.grammar.statement import Drawn, Statement
from random_problems.truths.basis import Basis
from random_problems.truths.jumps import Jumps
from random_problems.truths.line import Line

DRIFTS = {
    "constant": "{place}",
    "reverting": "{wave} * ({place} - p)",
    "repelling": "{mild} * p",
    "double-well": "{size} * ((p - {place}) - (p - {place})^3)",
    "sine": "{size} * sin({wave} * p + {place})",
    "kink": "{mild} - {size} * max(p - {place}, 0)",
    "step": "{mild} - {size} * step(p - {place})",
    "steep": "-{size} * tanh({steep} * (p - {place}))",
}
DIFFUSIONS = {
    "wave": "1 + {mild} * sin(p + {place})",
    "front": "1 + 0.4 * tanh({wave} * (p - {place}))",
    "growing": "sqrt(0.5 + 0.1 * (p - {place})^2)",
    "kink": "0.6 + 0.5 * min(abs(p - {place}), 1)",
}
SOURCES = {
    "square": "{mild} * p^2",
    "kink": "{mild} * abs(p - {place})",
    "step": "{size} * step(p - {place})",
    "wave": "{size} * cos({wave} * p)",
}
# Steps lie at whole tenths of the grid's unit.
CONTRACTS = {
    "call": "max(p - {strike:.3g}, 0)",
    "put": "max({strike:.3g} - p, 0)",
    "straddle": "abs(p - {strike:.3g})",
    "digital": "step(p - {strike!r})",
}


def expectation(draw: Draw) -> Drawn:
    return _stated(draw, _line(draw, "0", chance_of_time=0.35))


def semilinear(draw: Draw) -> Drawn:
    others = {
        "stiff": "{stiff} * (1 + sin(p + t) - y)",
        "tilted": "{size} * z - {mild} * y",
        "product": "z * tanh(y)",
    }
    driver = draw.formula("driver", DRIVERS_IN_Y | others)
    return _stated(draw, _line(draw, product(ingredients.modulation(draw, "driver", 0.2), driver)))


def control(draw: Draw) -> Drawn:
    others = {
        "one-sided": "-{size} * min(z, 0)^2 / 2",
        "clipped": "{size} * (max(abs(z) - 1, 0)^2 - z^2) / 2",
        "firm": "-{wave} * z^2",
        "bang-bang": "-{wave} * abs(z)",
    }
    hamiltonian = draw.formula("control", HAMILTONIANS | others)
    return _stated(draw, _line(draw, total(hamiltonian, product(-ingredients.discount(draw, 0.3), "y"))))


def stopping(draw: Draw) -> Drawn:
    drivers = {name: DRIVERS_IN_Y[name] for name in ("discount", "two-rates", "state-rate")}
    drivers |= {"fee": "-{mild}", "ambiguity": "-{mild} * abs(z) - {mild} * y"}
    payoffs = {name: PAYOFFS[name] for name in ("call", "put", "kink", "spread", "square", "smooth")}
    line = _line(draw, draw.formula("driver", drivers), payoffs, chance_of_time=0.1)
    share = f"(0.6 + 0.4 * {ingredients.profile(draw, 'obstacle')[0]})" if draw.chance(0.4) else "1"
    return _stated(draw, replace(line, obstacle=product(share, line.terminal)))


def jumps(draw: Draw) -> Drawn:
    # Where the driver's slope in `nonlocal` is above -1, the comparison principle holds.
    drivers = {
        "none": "0",
        "discount": DRIVERS_IN_Y["discount"],
        "nonlocal": "{mild} * nonlocal",
        "nonlocal-kink": "-{mild} * max(nonlocal, 0)",
        "bounded-control": HAMILTONIANS["bounded"],
    }
    line = _line(draw, draw.formula("driver", drivers), chance_of_time=0.1)
    size = draw.formula("jump", JUMP_SIZES | {"of-state": "{mild} * mark * (1 + 0.5 * tanh(p))"})
    diffusion = product(draw.among(1, 0.5, 0.3), line.diffusion)
    return _stated(draw, replace(line, diffusion=diffusion, jumps=Jumps(draw.between(0.2, 4), size)))


def finance(draw: Draw) -> Drawn:
    """Options on an asset that starts at 1."""
    volatility, rate = draw.between(0.1, 0.6), draw.between(0.01, 0.1)
    contract, distance = draw.name("payoff", *CONTRACTS), draw.tenths(-1, 1)
    if contract != "straddle" and draw.chance(0.2):
        draw.name("strike", "far")
        distance = draw.tenths(2, 3.5) * (-1 if contract == "put" else 1)
    payoff = CONTRACTS[contract].format(strike=exp(volatility * distance))
    line = Line(
        terminal=payoff,
        drift=f"{rate} * p",
        diffusion=product(ingredients.modulation(draw, "diffusion", 0.3), f"{volatility} * p"),
        driver=f"-{rate} * y",
        log_unit=volatility,
    )
    markets = (
        "plain",
        "local-volatility",
        "borrowing",
        "merton",
        *(["american"] * 2 * (contract != "digital")),
    )
    match draw.name("market", *markets):
        case "local-volatility":
            line = replace(line, diffusion=f"{line.diffusion} * (1 - 0.4 * tanh(log(p) / {volatility}))")
        case "borrowing":
            line = replace(
                line, driver=f"{line.driver} + {draw.between(0.02, 0.1)} * max(z / {volatility} - y, 0)"
            )
        case "merton":
            size = f"p * (exp({volatility} * ({draw.between(0.4, 1)} * mark - 0.4)) - 1)"
            line = replace(line, jumps=Jumps(draw.between(0.2, 2), size))
        case "american":
            line = replace(line, obstacle=payoff, drift=f"{rate - draw.among(0, 0, 0.08):.9g} * p")
    line = replace(line, clock=draw.clock)
    return replace(_statement(line, Basis("euclidean", 1), "xk[1]", "zk[1]"), state="1"), line


def _line(draw: Draw, driver: str, payoffs: dict[str, str] = PAYOFFS, chance_of_time: float = 0.15) -> Line:
    drift = draw.formula("drift", DRIFTS) if draw.chance(0.6) else "0"
    diffusion = draw.formula("diffusion", DIFFUSIONS) if draw.chance(0.35) else "1"
    source = draw.formula("source", SOURCES) if draw.chance(0.3) else "0"
    return Line(
        terminal=draw.formula("payoff", payoffs),
        drift=total(drift, ingredients.forcing(draw, "drift", chance_of_time)),
        diffusion=product(ingredients.modulation(draw, "diffusion", chance_of_time), diffusion),
        driver=total(driver, source, ingredients.forcing(draw, "source", chance_of_time)),
    )


def _stated(draw: Draw, line: Line) -> Drawn:
    """Places p in a space where it follows the same equation."""
    line = replace(line, clock=draw.clock)
    place = draw.name("space", "coordinates", "field") if draw.chance(0.35) else "line"
    if place == "line":
        statement = _statement(line, Basis("euclidean", 1), "xk[1]", "zk[1]")
    elif place == "coordinates":
        root = draw.among(2, 3, 5)
        space = Basis("euclidean", root**2)
        statement = _statement(line, space, f"(sum(xk) / {root})", f"(sum(zk) / {root})", share=1 / root)
    else:
        # The mean of a field is its first coefficient, which these generators leave alone.
        space = Basis(draw.name("basis", "cosine", "fourier", "legendre"), draw.among(3, 5, 9))
        statement = replace(
            _statement(line, space, "integral(x)", "zk[1]"),
            generator=draw.name("generator", "heat", *(["shift"] * (space.name == "fourier"))),
            coefficient=draw.between(0.02, 1),
            noise="1 / k^2",
            state="0.5 * cos(2 * pi * s)",
        )
    return replace(statement, spread="0.1 / k^2" if draw.chance(0.15) else "0"), line


def _statement(line: Line, space: Basis, p: str, z: str, share: float = 1) -> Statement:
    """To move p by 1, each coordinate moves by `share`."""

    def written(formula: str) -> str:
        return substitute(formula.replace("z^2", "sum(zk^2)"), p=p, z=z)

    def coefficient(formula: str) -> str:
        return substitute(formula, p="xk" if space.modes == 1 else p)

    return Statement(
        space=space,
        drift=product(share, coefficient(line.drift)),
        diffusion=coefficient(line.diffusion),
        jumps=line.jumps and replace(line.jumps, size=product(share, coefficient(line.jumps.size))),
        terminal=written(line.terminal),
        driver=written(line.driver),
        obstacle=line.obstacle and written(line.obstacle),
    )
