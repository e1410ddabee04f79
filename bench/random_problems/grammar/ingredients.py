"""Payoffs, drivers and profiles in time that several families share."""

from random_problems.formula import product
from random_problems.grammar.draw import Draw

# All are bounded below or grow at most linearly, so a control that minimises has a finite value.
PAYOFFS = {
    "call": "max(p - {place}, 0)",
    "put": "max({place} - p, 0)",
    "kink": "abs(p - {place})",
    "spread": "min(max(p - {place}, 0), {size})",
    "step": "step(p - {place})",
    "box": "step(p - {place}) * step({place} + 1 - p)",
    "steep": "tanh({steep} * (p - {place}))",
    "bump": "exp(-{steep} * (p - {place})^2)",
    "wave": "1 + cos({wave} * p + {place})",
    "square": "{mild} * (p - {place})^2",
    "smooth": "log(1 + (p - {place})^2)",
}

# Each is Lipschitz or decreasing in y, so u cannot blow up.
DRIVERS_IN_Y = {
    "discount": "-{size} * y",
    "growth": "{mild} * y",
    "two-rates": "-0.1 * y - {size} * max(y - {mild}, 0)",
    "cubic": "{size} * (y - y^3)",
    "sine": "{size} * sin({wave} * y)",
    "absorbing": "-{size} * y * abs(y)",
    "state-rate": "-{mild} * (1 + tanh(p)) * y",
}

# The smallest of a z plus a price of a, over all a or over bounded ones.
HAMILTONIANS = {
    "quadratic": "-{size} * z^2 / 2",
    "bounded": "-{size} * abs(z)",
    "saturating": "{size} * (1 - sqrt(1 + z^2))",
}

# Steps lie at multiples of 0.2.
JUMP_SIZES = {
    "normal": "{mild} * mark",
    "large": "mark",
    "small": "0.1 * mark",
    "biased": "{mild} * mark + {half}",
    "fixed": "{mild}",
    "one-sided": "-{mild} * abs(mark)",
    "two-point": "{mild} * step(mark - 0.6) - 0.2",
    "steep": "{mild} * tanh(5 * mark)",
    "skewed": "exp(0.3 * mark) - 1",
}


def profile(draw: Draw, role: str) -> tuple[str, float]:
    """A function of t between -1 and 1, and about how long it acts."""
    time = draw.among(*range(5, 90)) / 100
    match draw.name(role, "switch", "window", "pulse", "oscillation", "ramp"):
        case "switch":
            draw.mark_time(time)
            return draw.among(f"step(t - {time})", f"step({time} - t)"), 1
        case "window":
            width = draw.between(0.01, 0.1)
            draw.mark_time(time, time + width)
            return f"step(t - {time}) * step({time + width:.9g} - t)", width
        case "pulse":
            width = draw.between(0.003, 0.05)
            draw.mark_time(time - 4 * width, time, time + 4 * width)
            return f"exp(-((t - {time}) / {width})^2)", 2 * width
        case "oscillation":
            cycles = draw.among(1, 2.5, 4, 7.3, 8, 10, 16, 20)
            draw.mark_time(cycles=cycles)
            return f"{draw.among('sin', 'cos')}({2 * cycles:g} * pi * t)", 1
        case _:
            return "t", 1


def forcing(draw: Draw, role: str, probability: float) -> str:
    """0, or a function of t that is tall enough to matter."""
    if not draw.chance(probability):
        return "0"
    shape, duration = profile(draw, role)
    return product(draw.among(-1, 1) * float(f"{draw.between(0.3, 1) / duration**0.75:.2g}"), shape)


def modulation(draw: Draw, role: str, probability: float) -> str:
    """1, or a positive function of t."""
    if not draw.chance(probability):
        return "1"
    return f"(1 + {draw.among(-0.5, 0.5, 0.8)} * {profile(draw, role)[0]})"


def discount(draw: Draw, probability: float) -> float:
    if not draw.chance(probability):
        return 0
    draw.name("driver", "discount")
    return draw.between(0.05, 2)


def control(draw: Draw) -> float:
    """The factor of -|z|² / 2."""
    ranges = {"weak": (0.1, 1), "firm": (1, 10), "strong": (10, 100)}
    return draw.between(*ranges[draw.name("control", *ranges)])
