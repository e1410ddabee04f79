#!/usr/bin/env python3
"""The baseline: the paper's Algorithm 1 as a careful JAX user would write it.

    baseline_jax.py heat-control --steps 20 --iterations 400

One compiled loop trains each time step, from the last step's weights, on exact samples of
the forward law. Prints the errors that score.py prints. `seconds` leaves out start-up and
compilation, which favours the baseline.
"""

import argparse
import json
import time
from collections.abc import Callable
from itertools import pairwise

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

import reference
from score import errors

Layers = list[tuple[Array, Array]]
Rod = reference.Riccati | reference.Wells
RODS: dict[str, Callable[[int], Rod]] = {
    "heat-control": reference.heat_control,
    "two-wells": reference.two_wells,
}


def equation(exact: Rod) -> tuple[Callable, Callable]:
    """The terminal condition and the driver."""
    if isinstance(exact, reference.Riccati):
        return (
            lambda x: exact.final * (x * x).sum(-1),
            lambda x, y, z: (exact.running * x * x - exact.gain * z * z).sum(-1) - exact.discount * y,
        )

    def terminal(x: Array) -> Array:
        return (
            -jax.nn.logsumexp(jnp.stack([-exact.depth * ((x - c) ** 2).sum(-1) for c in exact.centres]), 0)
            / exact.theta
        )

    return terminal, lambda x, y, z: -exact.theta / 2 * (z * z).sum(-1)


def solve(o: argparse.Namespace) -> dict[str, float]:
    exact = RODS[o.problem](o.modes)
    modes, h = len(exact.a), exact.horizon / o.steps
    terminal, driver = equation(exact)
    decay, kick = np.exp(exact.a * h), np.sqrt(exact.noise * reference.decayed(2 * exact.a, h))
    centre, deviation = exact.law(exact.horizon / 2)
    z_scale = np.sqrt(exact.noise / exact.noise.max())

    def network(layers: Layers, x: Array) -> tuple[Array, Array]:
        a = (x - centre) / deviation.max()
        for w, b in layers[:-1]:
            a = jax.nn.silu(a @ w + b)
        out = a @ layers[-1][0] + layers[-1][1]
        return out[:, 0], out[:, 1:] * z_scale

    def trainer(iterations: int, is_last: bool) -> Callable:
        adam = optax.adam(
            optax.warmup_cosine_decay_schedule(0.0, o.rate, iterations // 10, iterations, o.rate / 100)
        )

        def train(layers: Layers, key: Array, mean: Array, spread: Array) -> Layers:
            following = terminal if is_last else lambda x: network(layers, x)[0]

            def loss(trained: Layers, key: Array) -> Array:
                p, q = jax.random.normal(key, (2, o.batch, modes))
                x = mean + spread * p
                y, z = network(trained, x)
                return (
                    (following(decay * x + kick * q) - y + h * driver(x, y, z) - h**0.5 * (z * q).sum(-1))
                    ** 2
                ).mean()

            def step(state: tuple, key: Array) -> tuple[tuple, None]:
                updates, moments = adam.update(jax.grad(loss)(state[0], key), state[1])
                return (optax.apply_updates(state[0], updates), moments), None

            return jax.lax.scan(step, (layers, adam.init(layers)), jax.random.split(key, iterations))[0][0]

        return jax.jit(train).lower(layers, keys[0], *law(0)).compile()

    def law(i: int) -> list[Array]:
        return [jnp.asarray(part, jnp.float32) for part in exact.law(i * h)]

    rng, sizes = np.random.default_rng(o.seed), [modes, o.width, o.width, modes + 1]
    layers = [
        (jnp.asarray(rng.normal(size=(m, n)) / m**0.5, jnp.float32), jnp.zeros(n)) for m, n in pairwise(sizes)
    ]
    keys, trained = list(jax.random.split(jax.random.key(o.seed), o.steps)), {}
    first, later = trainer(o.first * o.iterations, True), trainer(o.iterations, False)
    began = time.perf_counter()
    for i in reversed(range(o.steps)):
        layers = trained[i] = (first if i == o.steps - 1 else later)(layers, keys[i], *law(i))
    jax.block_until_ready(layers)
    seconds = time.perf_counter() - began
    return {"seconds": seconds} | errors(exact, lambda t, x: network(trained[round(t / h)], x))


def parse(description: str, defaults: dict, arguments: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("problem", choices=RODS)
    for name, default in defaults.items():
        parser.add_argument(f"--{name}", type=type(default), default=default)
    return parser.parse_args(arguments)


def options(arguments: list[str] | None = None) -> argparse.Namespace:
    defaults = {
        "modes": 32,
        "steps": 20,
        "iterations": 400,
        "first": 10,
        "batch": 512,
        "width": 64,
        "rate": 3e-3,
        "seed": 0,
    }
    return parse(__doc__, defaults, arguments)


if __name__ == "__main__":
    o = options()
    print(json.dumps(vars(o) | solve(o)))
