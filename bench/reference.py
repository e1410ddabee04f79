"""Reference solutions for the catalogue, independent of the Rust code.

States are rows of basis coefficients. `solution(t, x)` returns u and z, with
z_k = <grad u, B sqrt(lambda_k) f_k>. `sample(t, n, rng)` draws the forward state.
"""

import tomllib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Protocol

import numpy as np
from scipy.integrate import quad, solve_ivp
from scipy.special import logsumexp, softmax
from scipy.stats import norm

Array = np.ndarray
CATALOGUE = Path(__file__).resolve().parent.parent / "crates/dbdp-problems/catalogue"


class Exact(Protocol):
    """A problem whose u and z are known everywhere."""

    start: Array
    horizon: float

    def sample(self, t: float, n: int, rng: np.random.Generator) -> Array: ...

    def solution(self, t: float, x: Array, /) -> tuple[Array, Array]: ...


def padded(head: list[float], n: int) -> Array:
    return np.r_[head, np.zeros(n - len(head))]


def decayed(rate: Array, t: float) -> Array:
    """The integral of exp(rate * s) over (0, t)."""
    return np.where(rate == 0, t, np.expm1(rate * t) / np.where(rate == 0, 1, rate))


@dataclass
class Heat:
    """Independent modes dX = a X dt + sqrt(noise) dB, started from N(start, spread)."""

    a: Array
    noise: Array
    start: Array
    spread: Array
    horizon: float

    def law(self, t: float) -> tuple[Array, Array]:
        e = np.exp(self.a * t)
        return e * self.start, np.sqrt(e * e * self.spread + self.noise * decayed(2 * self.a, t))

    def sample(self, t: float, n: int, rng: np.random.Generator) -> Array:
        mean, deviation = self.law(t)
        return mean + deviation * rng.normal(size=(n, len(mean)))


@dataclass
class Riccati(Heat):
    """Terminal final |x|^2, driver running |x|^2 - discount y - sum(gain z^2)."""

    gain: Array | float
    running: float = 1.0
    final: float = 1.0
    discount: float = 0.0

    def solution(self, t: float, x: Array) -> tuple[Array, Array]:
        def slope(_: float, state: Array) -> Array:
            p, c = state[:-1], state[-1]
            dp = (2 * self.a - self.discount) * p + self.running - 4 * self.gain * self.noise * p * p
            return np.r_[dp, self.noise @ p - self.discount * c]

        state = np.r_[np.full(len(self.a), self.final), 0.0]
        if t < self.horizon:
            state = solve_ivp(slope, (t, self.horizon), state, "LSODA", rtol=1e-11, atol=1e-14).y[:, -1]
        return (x * x) @ state[:-1] + state[-1], 2 * np.sqrt(self.noise) * state[:-1] * x


@dataclass
class Wells(Heat):
    """Terminal -log(sum exp(-depth |x - centre|^2)) / theta, driver -theta |z|^2 / 2."""

    centres: list[Array]
    depth: float = 2.0
    theta: float = 1.0

    def solution(self, t: float, x: Array) -> tuple[Array, Array]:
        left = self.horizon - t
        e, widen = np.exp(self.a * left), 1 + 2 * self.depth * self.noise * decayed(2 * self.a, left)
        gaps = np.stack([e * x - centre for centre in self.centres])
        logs = -self.depth * (gaps * gaps / widen).sum(-1) - np.log(widen).sum() / 2
        gradient = (softmax(logs, 0)[..., None] * 2 * self.depth * e * gaps / widen).sum(0)
        return -logsumexp(logs, 0) / self.theta, np.sqrt(self.noise) * gradient / self.theta


@dataclass
class Pulses(Heat):
    """Terminal cos<probe, x>, jumps mark * pulse with normal marks, driver share * nonlocal."""

    probe: Array
    pulse: Array
    rate: float
    share: float

    def sample(self, t: float, n: int, rng: np.random.Generator) -> Array:
        x = super().sample(t, n, rng)
        hit = np.repeat(np.arange(n), rng.poisson(self.rate * t, n))
        age = rng.uniform(0, t, (len(hit), 1))
        np.add.at(x, hit, rng.normal(size=age.shape) * self.pulse * np.exp(self.a * age))
        return x

    def solution(self, t: float, x: Array) -> tuple[Array, Array]:
        left = self.horizon - t
        jumps = quad(
            lambda s: np.expm1(-(((self.probe * np.exp(self.a * s)) @ self.pulse) ** 2) / 2), 0, left
        )[0]
        blur = (self.probe**2 * self.noise) @ decayed(2 * self.a, left)
        size, probe = (
            np.exp((1 + self.share) * self.rate * jumps - blur / 2),
            self.probe * np.exp(self.a * left),
        )
        return size * np.cos(x @ probe), -size * np.outer(np.sin(x @ probe), np.sqrt(self.noise) * probe)


@dataclass
class Wave:
    """Rows are (x_1..x_n, v_1..v_n). Terminal -log(floor + exp(-depth |x|^2)), driver -|z|^2 / 2."""

    omega: Array
    noise: Array
    start: Array
    spread: Array
    horizon: float
    floor: float = 0.1
    depth: float = 2.0

    def flow(self, t: float, state: Array) -> tuple[Array, Array]:
        (x, v), c, s = np.split(state, 2, -1), np.cos(self.omega * t), np.sin(self.omega * t)
        return c * x + s / self.omega * v, c * v - s * self.omega * x

    def covariance(self, t: float) -> tuple[Array, Array, Array]:
        w, wobble = self.omega, np.sin(2 * self.omega * t) / (4 * self.omega)
        return (
            self.noise * (t / 2 - wobble) / w**2,
            self.noise * np.sin(w * t) ** 2 / (2 * w**2),
            self.noise * (t / 2 + wobble),
        )

    def sample(self, t: float, n: int, rng: np.random.Generator) -> Array:
        x, v = self.flow(t, self.start + np.sqrt(self.spread) * rng.normal(size=(n, len(self.start))))
        if t > 0:
            (xx, xv, vv), (p, q) = self.covariance(t), rng.normal(size=(2, *x.shape))
            x, v = x + np.sqrt(xx) * p, v + xv / np.sqrt(xx) * p + np.sqrt(vv - xv**2 / xx) * q
        return np.hstack([x, v])

    def solution(self, t: float, state: Array) -> tuple[Array, Array]:
        left = self.horizon - t
        mean, widen = self.flow(left, state)[0], 1 + 2 * self.depth * self.covariance(left)[0]
        bump = np.exp(-self.depth * (mean * mean / widen).sum(-1) - np.log(widen).sum() / 2)
        by_velocity = 2 * self.depth * mean / widen * np.sin(self.omega * left) / self.omega
        return -np.log(self.floor + bump), np.sqrt(self.noise) * by_velocity * (bump / (self.floor + bump))[
            :, None
        ]


@dataclass
class Anderson(Heat):
    """Sine basis on (0, 1), diffusion x, terminal |x|^2, driver -discount y."""

    discount: float

    @cached_property
    def products(self) -> Array:
        """products[k] is multiplication by sqrt(lambda_k) e_k, as a Galerkin matrix."""
        s, w = np.polynomial.legendre.leggauss(8 * len(self.a))
        e = np.sqrt(2) * np.sin(np.pi * np.outer(np.arange(1, len(self.a) + 1), (s + 1) / 2))
        return np.einsum("k,ks,is,js,s->kij", np.sqrt(self.noise), e, e, e, w / 2)

    def sample(self, t: float, n: int, rng: np.random.Generator) -> Array:
        x, h = super().sample(0, n, rng), t / 100
        for _ in range(100):
            x = np.exp(self.a * h) * (
                x + np.einsum("nk,kin->ni", np.sqrt(h) * rng.normal(size=x.shape), self.products @ x.T)
            )
        return x

    def solution(self, t: float, x: Array) -> tuple[Array, Array]:
        n, rates = len(self.a), self.a[:, None] + self.a - self.discount

        def slope(_: float, flat: Array) -> Array:
            p = flat.reshape(n, n)
            return (rates * p + (self.products @ p @ self.products).sum(0)).ravel()

        p = np.eye(n)
        if t < self.horizon:
            p = solve_ivp(slope, (t, self.horizon), p.ravel(), rtol=1e-11, atol=1e-14).y[:, -1].reshape(n, n)
        return ((x @ p) * x).sum(-1), 2 * np.einsum("ni,kin->nk", x @ p, self.products @ x.T)


@dataclass
class CurveCall:
    """Fourier basis on (0, 1), unit-speed shift, terminal max(<weight, x> - strike, 0), driver -rate y."""

    noise: Array
    start: Array
    spread: Array
    horizon: float
    weight: Array
    strike: float
    rate: float

    @staticmethod
    def shifted(t: float, x: Array) -> Array:
        angle, out = 2 * np.pi * t * np.arange(1, x.shape[-1] // 2 + 1), x.copy()
        out[..., 1::2] = np.cos(angle) * x[..., 1::2] + np.sin(angle) * x[..., 2::2]
        out[..., 2::2] = np.cos(angle) * x[..., 2::2] - np.sin(angle) * x[..., 1::2]
        return out

    def sample(self, t: float, n: int, rng: np.random.Generator) -> Array:
        x = self.start + np.sqrt(self.spread) * rng.normal(size=(n, len(self.start)))
        for _ in range(100):
            x = self.shifted(
                t / 200, self.shifted(t / 200, x) + np.sqrt(self.noise * t / 100) * rng.normal(size=x.shape)
            )
        return x

    def solution(self, t: float, x: Array) -> tuple[Array, Array]:
        left = self.horizon - t
        width = np.sqrt(quad(lambda s: self.noise @ self.shifted(-s, self.weight) ** 2, 0, left)[0]) + 1e-100
        weight = self.shifted(-left, self.weight)
        d, discount = (x @ weight - self.strike) / width, np.exp(-self.rate * left)
        return discount * width * (d * norm.cdf(d) + norm.pdf(d)), discount * np.outer(
            norm.cdf(d), np.sqrt(self.noise) * weight
        )


def rod(modes: int, noise: float = 0.25) -> tuple[Array, Array, Array, Array, float]:
    """The dynamics and start that heat-control, two-wells and heat-jumps share."""
    k = np.arange(1.0, modes + 1)
    return -0.02 * (np.pi * k) ** 2, noise / k**2, padded([0.5, 0.25], modes), 0.09 / k**2, 1.0


def heat_control(modes: int = 32) -> Riccati:
    return Riccati(*rod(modes), gain=1.0)


def two_wells(modes: int = 32) -> Wells:
    return Wells(*rod(modes), [padded([0.6, 0, 0.3], modes), padded([-0.4, 0.5], modes)])


def heat_jumps(modes: int = 32) -> Pulses:
    return Pulses(*rod(modes, 0.1), padded([1, 1, 1], modes), padded([0.5, 0.5], modes), rate=2.0, share=0.5)


def wave(modes: int = 16) -> Wave:
    k = np.arange(1.0, modes + 1)
    start = np.r_[padded([0.5, 0.25], modes), padded([0.4], modes)]
    return Wave(0.5 * np.pi * k, 1 / k**2, start, np.r_[0.04 / k**4, 0.09 / k**2], 1.0)


def anderson(modes: int = 16) -> Anderson:
    k = np.arange(1.0, modes + 1)
    return Anderson(
        -0.02 * (np.pi * k) ** 2, 0.1 / k**2, padded([1, 0.25], modes), 0.04 / k**2, 1.0, discount=0.1
    )


def forward_curve(modes: int = 33) -> CurveCall:
    k, s = np.arange(1.0, modes + 1), np.arange(4 * modes) / (4 * modes)
    weight, shape = padded([1], modes), np.exp(2 * np.cos(2 * np.pi * s))
    weight[1::2] = np.sqrt(2) * np.cos(2 * np.pi * np.outer(k[: modes // 2], s)) @ shape / shape.sum()
    return CurveCall(
        16 / k**2, padded([30, -3 / 2**0.5, 0, 0, 1 / 2**0.5], modes), 1 / k**2, 0.5, weight, 31.0, 0.08
    )


def galerkin_heat(modes: int = 250) -> Riccati:
    k = np.arange(1.0, modes + 1)
    return Riccati(-(k**2) / 4, 1 / k**2, 0 * k, 2 / k**4, 8.0, gain=k**2 / 4, final=0.0, discount=1.0)


def long_rod(modes: int = 400) -> Riccati:
    w = np.pi * np.arange(modes) / 20
    start = np.r_[10 / 20**0.5, 0.1**0.5 * (np.sin(15 * w[1:]) - np.sin(5 * w[1:])) / w[1:]]
    return Riccati(-(w**2), np.full(modes, 0.05**2), start, 0 * w, 20.0, gain=200.0, running=0.5, final=0.5)


# Problems whose u and z are known everywhere.
SOLVED: dict[str, Callable[..., Exact]] = {
    "heat-control": heat_control,
    "two-wells": two_wells,
    "wave": wave,
    "anderson": anderson,
    "forward-curve": forward_curve,
    "galerkin-heat": galerkin_heat,
    "heat-jumps": heat_jumps,
}


def hpw_unbounded(modes: int = 8, horizon: float = 1.0) -> tuple[float, float]:
    return horizon / 2 + float(np.cos(modes * (modes + 1) / 4)), 0.0


def hpw_bounded(modes: int = 10, horizon: float = 1.0) -> tuple[float, float]:
    return float(np.exp(horizon / 2) * np.cos(modes)), 0.0


def american_curve(modes: int = 33, steps: int = 20_000, american: bool = True) -> tuple[float, float]:
    """The forward's price is a Gaussian martingale, so a trinomial tree in that one number solves it."""
    curve, h, strike, rate = forward_curve(modes), 1 / steps, 31.0, 0.1
    variances = [h * curve.noise @ curve.shifted(-(i + 0.5) * h, curve.weight) ** 2 for i in range(steps)]
    spacing, reach = np.sqrt(3 * max(variances)), int(5 * np.sqrt(steps))
    prices = curve.start @ curve.shifted(-1.0, curve.weight) + spacing * np.arange(-reach, reach + 1)
    payoff = np.maximum(strike - prices, 0)
    u = payoff.copy()
    for variance in variances:
        u[1:-1] += variance / (2 * spacing**2) * np.diff(u, 2)
        u = np.maximum(np.exp(-rate * h) * u, payoff if american else 0)
    return float(u[reach]), 1e-4


FORMULAS: dict[str, Callable] = {
    "american-curve": american_curve,
    "hpw-bounded": hpw_bounded,
    "hpw-unbounded": hpw_unbounded,
}
ANSWERS = tomllib.loads((CATALOGUE / "answers.toml").read_text())


def known(name: str, **overrides: object) -> Exact | tuple[float, float]:
    """A closed form, or else u(0, start) and how far it may be off."""
    if name in SOLVED:
        return SOLVED[name](**overrides)
    if name in FORMULAS:
        return FORMULAS[name](**overrides)
    if overrides:
        raise ValueError(f"the value of {name} is known only as the catalogue states it")
    return ANSWERS[name]["value"], ANSWERS[name]["accuracy"]
