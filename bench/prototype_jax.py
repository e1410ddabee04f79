#!/usr/bin/env python3
"""The default method of docs/method.md, on the two problems that the baseline covers.

    prototype_jax.py two-wells --steps 10

It knows only diagonal, additive noise.
"""

import argparse
import json
import time
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

import reference
from baseline_jax import RODS, equation, parse
from score import errors


def soap(weights: Array, gradient: Array, state: tuple, rate: Array, count: Array) -> tuple[Array, tuple]:
    """Adam in the eigenbases of the gradient's two second-moment matrices."""
    left, right, p, q, mean, square = state
    left, right, mean = (
        0.95 * left + gradient @ gradient.T,
        0.95 * right + gradient.T @ gradient,
        0.9 * mean + 0.1 * gradient,
    )
    p, q = jax.lax.cond(
        count % 20 == 0, lambda: (jnp.linalg.eigh(left)[1], jnp.linalg.eigh(right)[1]), lambda: (p, q)
    )
    square = 0.95 * square + 0.05 * (p.T @ gradient @ q) ** 2
    move = (p.T @ mean @ q) / (jnp.sqrt(square / (1 - 0.95 ** (count + 1))) + 1e-12)
    return weights - rate * p @ move @ q.T, (left, right, p, q, mean, square)


def solve(o: argparse.Namespace) -> dict[str, float]:
    exact = RODS[o.problem](o.modes)
    modes, h = len(exact.a), exact.horizon / o.steps
    terminal, driver = equation(exact)
    decay, kick, root = (
        np.exp(exact.a * h),
        np.sqrt(exact.noise * reference.decayed(2 * exact.a, h)),
        np.sqrt(exact.noise),
    )
    centre, deviation = exact.law(exact.horizon / 2)
    rows, columns = np.triu_indices(o.chaos)
    rows, columns = (
        np.r_[rows, o.chaos : min(modes, 3 * o.chaos)],
        np.r_[columns, o.chaos : min(modes, 3 * o.chaos)],
    )

    def with_one(a: Array) -> Array:
        return jnp.hstack([a, jnp.ones((len(a), 1))])

    def features(layers: list[Array], x: Array) -> Array:
        a = first = (x - centre) / deviation.max()
        for w in layers[:-1]:
            a = jax.nn.silu(with_one(a) @ w)
        return with_one(jnp.hstack([a, first[:, : o.skip], first[:, : o.skip] ** 2]))

    def network(layers: list[Array], x: Array) -> tuple[Array, Array, Array]:
        out = features(layers, x) @ layers[-1]
        return out[:, 0], out[:, 1 : modes + 1], out[:, modes + 1 :]

    def labels(following: Callable, key: Array, mean: Array, spread: Array) -> tuple[Array, ...]:
        """One state, two opposite steps: the mean of u + h psi / 2, and of the gradient of u + h psi."""
        p, q = jax.random.normal(key, (2, o.samples, modes))
        x = mean + spread * p

        def ahead(x: Array) -> tuple[Array, Array]:
            y, z = following(x)
            psi = driver(x, y, z)
            return (y + h * psi).sum(), y + h / 2 * psi

        (dp, up), (dm, um) = (jax.grad(ahead, has_aux=True)(decay * x + sign * kick * q) for sign in (1, -1))
        return x, (up + um) / 2, root * decay * (dp + dm) / 2, q[:, rows] * q[:, columns] - (rows == columns)

    def trainer(epochs: int, is_last: bool) -> Callable:
        def train(
            layers: list[Array], moments: list[tuple], count: Array, key: Array, mean: Array, spread: Array
        ) -> tuple:
            def following(x: Array) -> tuple[Array, Array]:
                return (
                    (terminal(x), root * jax.grad(lambda x: terminal(x).sum())(x))
                    if is_last
                    else network(layers, x)[:2]
                )

            data = labels(following, key, mean, spread)
            batches = jax.tree.map(lambda a: a.reshape(o.samples // o.batch, o.batch, *a.shape[1:]), data)
            total = epochs * o.samples // o.batch

            def loss(trained: list[Array], x: Array, value: Array, slope: Array, chaos: Array) -> Array:
                y, z, heads = network(trained, x)
                miss = (
                    value
                    + h / 2 * jax.lax.stop_gradient(driver(x, y, slope))
                    - y
                    - h * (heads * chaos).sum(-1)
                )
                return (miss**2).mean() + o.weight * ((z - slope) ** 2).sum(-1).mean()

            def step(state: tuple, j: Array) -> tuple[tuple, None]:
                gradients = jax.grad(loss)(state[0], *(a[j % len(a)] for a in batches))
                rate = (o.first_rate if is_last else o.rate) * jnp.minimum((j + 1) / 5, 1 - j / total)
                moved = [
                    soap(w, g, m, rate, count + j)
                    for w, g, m in zip(state[0], gradients, state[1], strict=True)
                ]
                return tuple(map(list, zip(*moved, strict=True))), None

            (trained, moments), _ = jax.lax.scan(step, (layers, moments), jnp.arange(total))
            (x, value, slope, chaos), f = data, features(trained, data[0])
            y, z, heads = network(trained, x)
            miss = jnp.column_stack(
                [value + h / 2 * driver(x, y, slope) - y - h * (heads * chaos).sum(-1), slope - z]
            )
            gram = f.T @ f
            change = jnp.linalg.solve(gram + 1e-5 * jnp.diag(jnp.diag(gram)), f.T @ miss)
            return [*trained[:-1], trained[-1].at[:, : modes + 1].add(change)], moments, count + total

        return jax.jit(train).lower(layers, moments, 0, keys[0], *law(0)).compile()

    def law(i: int) -> list[Array]:
        return [jnp.asarray(part, jnp.float32) for part in exact.law(i * h)]

    rng = np.random.default_rng(o.seed)
    layers = [jnp.asarray(rng.normal(size=(m + 1, o.width)) / m**0.5, jnp.float32) for m in (modes, o.width)]
    layers.append(jnp.zeros((o.width + 2 * o.skip + 1, 1 + modes + len(rows))))
    moments = [(0 * w @ w.T, 0 * w.T @ w, jnp.eye(len(w)), jnp.eye(len(w.T)), 0 * w, 0 * w) for w in layers]
    keys, trained, count = list(jax.random.split(jax.random.key(o.seed), o.steps)), {}, 0
    first, later = trainer(o.first * o.epochs, True), trainer(o.epochs, False)
    began = time.perf_counter()
    for i in reversed(range(o.steps)):
        layers, moments, count = (first if i == o.steps - 1 else later)(
            layers, moments, int(count), keys[i], *law(i)
        )
        trained[i] = layers
    jax.block_until_ready(layers)
    seconds = time.perf_counter() - began
    return {"seconds": seconds, "updates": int(count)} | errors(
        exact, lambda t, x: network(trained[round(t / h)], x)[:2]
    )


def options(arguments: list[str] | None = None) -> argparse.Namespace:
    defaults = {
        "modes": 32,
        "steps": 12,
        "samples": 16384,
        "epochs": 2,
        "first": 4,
        "batch": 256,
        "width": 64,
        "skip": 16,
        "chaos": 4,
        "weight": 0.3,
        "rate": 3e-3,
        "first_rate": 1e-2,
        "seed": 0,
    }
    return parse(__doc__, defaults, arguments)


if __name__ == "__main__":
    o = options()
    print(json.dumps(vars(o) | solve(o)))
