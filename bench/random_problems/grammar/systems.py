"""Linear dynamics in many dimensions: fields under heat, wave and shift, and matrices."""

from dataclasses import dataclass

import numpy as np

from random_problems.formula import Array, product, sample, substitute, total
from random_problems.grammar import ingredients
from random_problems.grammar.draw import Draw
from random_problems.grammar.statement import Matrix, Statement
from random_problems.truths.basis import Basis
from random_problems.truths.linear import Linear

# Of s in (0, 1). Steps lie at multiples of 0.1.
FIELDS = {
    "arch": "sin(pi * s)",
    "wave": "cos({wave} * pi * s + {place})",
    "slope": "{place} + s",
    "tent": "1 - abs(2 * s - 1)",
    "patch": "step(s - 0.2) * step(0.5 - s)",
    "bump": "exp(-{stiff} * (s - {mild})^2)",
}
KERNELS = {"rough-kernel": "exp(-{steep} * abs(s - r))", "smooth-kernel": "exp(-{steep} * (s - r)^2)"}
SPECTRA = {"white": "{mild}", "decaying": "{size} / k^2", "smooth": "{size} * exp(1 - k)"}


@dataclass(frozen=True)
class System:
    statement: Statement
    dynamics: Linear

    def on_x(self, coefficients: Array) -> Array:
        """Pads a vector or a matrix with zeros for the velocity of a wave."""
        return np.pad(coefficients, (0, len(self.dynamics.start) - len(coefficients)))


def shape(draw: Draw, role: str, basis: Basis) -> str:
    """A function of s on the basis's interval."""
    return substitute(draw.formula(role, FIELDS), s="s" if basis.length == 1 else f"(s / {basis.length})")


def any_system(draw: Draw) -> System:
    return field(draw) if draw.chance(0.6) else matrix(draw)


def field(
    draw: Draw,
    generators: tuple[str, ...] = ("heat", "heat", "wave", "shift"),
    has_diagonal_noise: bool = False,
) -> System:
    generator = draw.name("generator", *generators)
    name = "fourier" if generator == "shift" else draw.name("basis", "sine", "cosine", "fourier", "legendre")
    modes = draw.among(3, 5) if generator == "wave" else draw.among(3, 5, 7, 11)
    basis = Basis(name, modes, draw.among(1, 1, 1, 0.5, 3))
    stiffness, derivative, same = (
        basis.gram(derivatives=(1, 1)),
        basis.gram(derivatives=(0, 1)),
        np.eye(modes),
    )
    start, velocity, push = shape(draw, "start", basis), "0", "0"
    noise, covariance = _noise(draw, basis, has_diagonal_noise)
    forcing, loudness = (
        ingredients.forcing(draw, "drift", 0.25),
        ingredients.modulation(draw, "diffusion", 0.2),
    )
    if forcing != "0":
        push = shape(draw, "forced", basis)
    mean, pushed, damping = basis.project(start), basis.project(push), draw.among(0, 0, 0.5, 2)

    if generator == "wave":
        coefficient, velocity = draw.between(0.2, 1.5), draw.among("0", start)
        operator = np.block([[0 * same, same], [-(coefficient**2) * stiffness, -damping * same]])
        drift, mean = product(-damping, "v"), np.append(mean, basis.project(velocity))
        pushed, covariance = np.pad(pushed, (modes, 0)), np.pad(covariance, (modes, 0))
    elif generator == "shift":
        coefficient = draw.between(0.2, 3)
        operator, drift = coefficient * derivative - damping * same, product(-damping, "x")
    else:
        coefficient = draw.between(0.005, 1)
        flow = (
            float(draw.name("advection", "0.3", "-1"))
            if name in ("sine", "fourier") and draw.chance(0.4)
            else 0
        )
        operator = -coefficient * stiffness + flow * derivative - damping * same
        drift = total(product(flow, "dx"), product(-damping, "x"))

    statement = Statement(
        space=basis,
        generator=generator,
        coefficient=coefficient,
        drift=total(drift, product(forcing, push)),
        diffusion=loudness,
        noise=noise,
        state=start,
        velocity=velocity,
        spread="0.05 / k^2" if draw.chance(0.2) else "0",
    )
    dynamics = Linear(
        generator=operator,
        noise=covariance,
        start=mean,
        push=pushed,
        forcing=forcing,
        loudness=loudness,
        clock=draw.clock,
    )
    return System(statement, dynamics)


def matrix(draw: Draw) -> System:
    generator, variances = _matrix(draw)
    k = np.arange(1.0, len(generator) + 1)
    start = f"{draw.tenths(-1, 1)} + cos(2 * k) / 2"
    forcing, loudness = (
        ingredients.forcing(draw, "drift", 0.25),
        ingredients.modulation(draw, "diffusion", 0.2),
    )
    statement = Statement(
        space=Basis("euclidean", len(k)),
        generator=generator.tolist(),
        drift=product(forcing, "1 / k"),
        diffusion=loudness,
        noise=np.diag(variances).tolist(),
        state=start,
    )
    dynamics = Linear(
        generator=generator,
        noise=np.diag(variances),
        start=sample(start, "k", k),
        push=1 / k,
        forcing=forcing,
        loudness=loudness,
        clock=draw.clock,
    )
    return System(statement, dynamics)


def _noise(draw: Draw, basis: Basis, is_diagonal: bool) -> tuple[str | Matrix | dict[str, str], Array]:
    if not is_diagonal and draw.chance(0.25):
        kernel = draw.formula("noise", KERNELS)
        return {"kernel": kernel}, basis.covariance(kernel)
    spectrum = draw.formula("noise", SPECTRA)
    return spectrum, np.diag(sample(spectrum, "k", np.arange(1.0, basis.modes + 1)))


def _matrix(draw: Draw) -> tuple[Array, Array]:
    """A generator, and variances of the noise that keep its fast modes alive."""
    size = draw.among(2, 3, 5, 8)
    entries = np.array([[draw.tenths(-1, 1) for _ in range(size)] for _ in range(size)])
    same, ones, fastest = np.eye(size), np.ones(size), draw.between(30, 3000)
    rates = np.geomspace(1, fastest, size).round()
    match draw.name("generator", "zero", "dense", "skew", "stiff", "stiff-coupled", "langevin"):
        case "zero":
            return 0 * same, ones
        case "dense":
            return entries - same, ones
        case "skew":
            return (draw.between(1, 15) * (entries - entries.T)).round(2) - draw.among(
                0, 0.5
            ) * same, 1 / rates
        case "stiff":
            return np.diag(-rates), rates
        case "stiff-coupled":
            return (rates[:, None] * (np.tril(entries, -1) - same)).round(2), rates
        case _:
            friction = draw.between(1, 1000)
            return np.array([[0, 1], [-draw.between(1, 30), -friction]]), np.array([0, 2 * friction])
