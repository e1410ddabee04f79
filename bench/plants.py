"""domains, double-wells and burgers-actuator in JAX, for their rivals. Each state is a row."""

from collections.abc import Callable
from dataclasses import dataclass

import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy.special import exprel


@dataclass(frozen=True)
class Plant:
    """dX = (rates * X + drift) dt + root * dβ."""

    horizon: float
    rates: np.ndarray
    root: np.ndarray
    start: np.ndarray
    spread: np.ndarray
    drift: Callable[[Array], Array]
    terminal: Callable[[Array], Array]
    # Each basis function at some points, and their weights.
    values: np.ndarray
    weights: np.ndarray
    # What tells one point from another.
    given: tuple[np.ndarray, ...] = ()

    def step(self, h: float, x: Array, normals: Array | float, push: Array | float = 0.0) -> Array:
        """An exponential Runge-Kutta step of weak order 2."""
        z = self.rates * h
        second = np.where(abs(z) < 1e-4, 0.5, (exprel(z) - 1) / np.where(z == 0, 1, z))
        slope = self.drift(x)
        guess = (
            np.exp(z) * x + h * exprel(z) * (slope + push) + self.root * np.sqrt(h * exprel(2 * z)) * normals
        )
        return guess + h * second * (self.drift(guess) - slope)


def domains() -> Plant:
    length, k = 10.0, np.arange(1, 66)
    s, weights = (np.arange(132) + 0.5) * length / 132, np.full(132, length / 132)
    frequency = 2 * np.pi * (k // 2) / length
    phase = np.outer(frequency, s) - np.pi / 2 * ((k % 2 == 1) & (k > 1))[:, None]
    values = np.sqrt(np.where(k == 1, 1, 2) / length)[:, None] * np.cos(phase)
    return Plant(
        horizon=1.0,
        rates=-0.02 * frequency**2,
        root=np.sqrt(0.25 / (1 + (k / 24) ** 2)),
        start=values @ (weights * (0.3 * np.cos(2 * np.pi * s / length) - 0.2)),
        spread=0.1 / (1 + (k / 12) ** 2),
        drift=lambda x: 2 * (x - ((x @ values) ** 3 * weights) @ values.T),
        terminal=lambda x: (x @ values - 1) ** 2 @ weights / 2,
        values=values,
        weights=weights,
    )


def double_wells() -> Plant:
    is_deep, ones = 1.0 * (np.arange(10) < 3), np.ones(10)
    return Plant(
        horizon=1.0,
        rates=0 * ones,
        root=ones,
        start=-ones,
        spread=0 * ones,
        drift=lambda x: -4 * (1 + 4 * is_deep) * x * (x**2 - 1),
        terminal=lambda x: (x - 1) ** 2 @ (1 + 2 * is_deep),
        values=np.eye(10),
        weights=ones,
        given=(is_deep,),
    )


def burgers_actuator() -> tuple[Plant, np.ndarray]:
    """The plant, and the shape of its actuator."""
    k, (nodes, weights) = np.arange(1, 33), np.polynomial.legendre.leggauss(10)
    s, weights = ((np.arange(20)[:, None] + (nodes + 1) / 2) / 10).ravel(), np.tile(weights / 20, 20)
    frequency = np.pi * k / 2
    values, slopes = np.sin(np.outer(frequency, s)), frequency[:, None] * np.cos(np.outer(frequency, s))

    def drift(x: Array) -> Array:
        field = x @ values
        return (field * (x @ slopes + 1.5 * jnp.exp(-0.1 * field)) * weights) @ values.T

    plant = Plant(
        horizon=8.0,
        rates=-0.2 * frequency**2,
        root=0.0 * k,
        start=2.0 * (k == 2),
        spread=0.1 / k**2,
        drift=drift,
        terminal=lambda x: (x**2).sum(-1) / 2,
        values=values,
        weights=weights,
    )
    return plant, values @ (weights * ((s > 0.5) & (s < 0.8)))
