"""What the rivals for fields and controls share: small networks, fitted to values and gradients by SOAP."""

from collections.abc import Callable
from itertools import pairwise

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

Weights = list[Array]
# The weights, the moments of each matrix of them, and the number of updates so far.
State = tuple[Weights, list[tuple], int]


def with_one(a: Array) -> Array:
    return jnp.concatenate([a, jnp.ones((*a.shape[:-1], 1))], -1)


def layers(rng: np.random.Generator, *sizes: int, gain: float = 1.0) -> Weights:
    return [jnp.asarray(gain * rng.normal(size=(a + 1, b)) / a**0.5, "f") for a, b in pairwise(sizes)]


def through(weights: Weights, a: Array) -> Array:
    for w in weights:
        a = jax.nn.silu(with_one(a) @ w)
    return a


def with_gradient(f: Callable[[Array], Array], x: Array) -> tuple[Array, Array]:
    value, pull = jax.vjp(f, x)
    return value, pull(jnp.ones_like(value))[0]


def fresh(weights: Weights) -> State:
    moments = [(0 * w @ w.T, 0 * w.T @ w, jnp.eye(len(w)), jnp.eye(len(w.T)), 0 * w, 0 * w) for w in weights]
    return weights, moments, 0


def soap(w: Array, gradient: Array, moments: tuple, rate: Array, count: int) -> tuple[Array, tuple]:
    """Adam in the eigenbases of the gradient's two second-moment matrices."""
    left, right, p, q, mean, square = moments
    left, right = 0.95 * left + gradient @ gradient.T, 0.95 * right + gradient.T @ gradient
    mean = 0.9 * mean + 0.1 * gradient
    p, q = jax.lax.cond(
        count % 10 == 0, lambda: (jnp.linalg.eigh(left)[1], jnp.linalg.eigh(right)[1]), lambda: (p, q)
    )
    square = 0.95 * square + 0.05 * (p.T @ gradient @ q) ** 2
    move = (p.T @ mean @ q) / (jnp.sqrt(square / (1 - 0.95 ** (count + 1))) + 1e-12)
    return w - rate * p @ move @ q.T, (left, right, p, q, mean, square)


def fit(state: State, loss: Callable, data: tuple, batch: int, epochs: int, rate: float) -> State:
    batches, total = [a.reshape(-1, batch, *a.shape[1:]) for a in data], epochs * len(data[0]) // batch

    def update(state: State, i: Array) -> tuple[State, None]:
        weights, moments, count = state
        gradients = jax.grad(loss)(weights, *(a[i % len(a)] for a in batches))
        now = rate * jnp.minimum((i + 1) / 5, 1 - i / total)
        moved = [soap(w, g, own, now, count) for w, g, own in zip(weights, gradients, moments, strict=True)]
        return ([w for w, _ in moved], [own for _, own in moved], count + 1), None

    return jax.lax.scan(update, state, jnp.arange(total))[0]


def normals(rng: np.random.Generator, *shape: int) -> np.ndarray:
    return rng.standard_normal(shape, np.float32)
