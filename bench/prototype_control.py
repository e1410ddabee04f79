"""Backward policy evaluation in plain JAX, on burgers-actuator. It starts from the linear regulator."""

import time
from functools import partial
from itertools import pairwise

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy.linalg import solve_continuous_are

from plants import burgers_actuator
from soap import State, Weights, fit, fresh, layers, normals, through, with_gradient, with_one

WIDTH, STEPS, SUBSTEPS, SAMPLES, BATCH, EPOCHS, RATE, SHAKE = 48, 20, 10, 1024, 64, 4, 3e-3, 0.3
PRICE = 0.1


def solve() -> dict[str, float]:
    """The seconds of one round, without compilation, and the cost of its feedback."""
    (plant, shape), rng = burgers_actuator(), np.random.default_rng(0)
    n, h, scale = len(shape), plant.horizon / STEPS, 3 * plant.spread.max() ** 0.5

    def network(w: Weights, x: Array) -> Array:
        x = x / scale
        return ((with_one(through(w[:2], x)) @ w[2])[:, 0] + ((with_one(x) @ w[3]) * x).sum(-1)) * scale**2

    def push(w: Weights, x: Array) -> Array:
        return -with_gradient(partial(network, w), x)[1] @ shape[:, None] / PRICE

    @partial(jax.jit, static_argnums=3)
    def follow(here: Weights, later: Weights, x: Array, substeps: int = SUBSTEPS) -> tuple[Array, Array]:
        """The state at the next node, and the cost on the way."""

        def advance(carry: tuple[Array, Array], j: Array) -> tuple[tuple[Array, Array], None]:
            (x, cost), share, dt = carry, (j + 0.5) / substeps, h / substeps

            def policy(x: Array) -> Array:
                return jax.lax.stop_gradient((1 - share) * push(here, x) + share * push(later, x))

            a = policy((x + plant.step(dt, x, 0.0, policy(x) * shape)) / 2)
            end = plant.step(dt, x, 0.0, a * shape)
            return (end, cost + dt / 2 * ((x**2 + end**2).sum(-1) / 2 + PRICE * a[:, 0] ** 2)), None

        return jax.lax.scan(advance, (x, 0 * x[:, 0]), jnp.arange(substeps))[0]

    def loss(w: Weights, x: Array, y: Array, g: Array, weight: Array) -> Array:
        value, gradient = with_gradient(partial(network, w), x)
        return (weight * (((value - y) / scale) ** 2 + ((gradient - g) ** 2).sum(-1))).mean()

    @jax.jit
    def node(state: State, later: Weights, x: Array) -> State:
        def label(x: Array) -> Array:
            end, cost = follow(state[0], later, x)
            return cost + network(later, end)

        y, g = with_gradient(label, x)
        size = (g * g).sum(-1)
        return fit(state, loss, (x, y, g, 1 / (size + 0.1 * size.mean())), BATCH, EPOCHS, RATE)

    def kicks(size: float | np.ndarray) -> np.ndarray:
        return (size * np.sqrt(plant.spread) * normals(rng, SAMPLES, n)).astype("f")

    def improved(nets: list[Weights]) -> list[Weights]:
        states, shake = [jnp.asarray(plant.start, "f") + kicks(1.2)], rng.uniform(0, 2 * SHAKE, (SAMPLES, 1))
        for here, later in pairwise(nets[:-1]):
            end = follow(here, later, states[-1])[0]
            states.append(jnp.nan_to_num(jnp.clip(end, -20, 20)) + kicks(shake * h**0.5))
        state, nets = fresh(nets[-1]), nets[-1:]
        for x in reversed(states):
            state = node(node(state, nets[0], x), nets[0], x)
            nets.insert(0, state[0])
        return jax.block_until_ready(nets)

    body = [*layers(rng, n, WIDTH, WIDTH), jnp.zeros((WIDTH + 1, 1))]
    riccati = solve_continuous_are(np.diag(plant.rates + 1.5), shape[:, None], np.eye(n) / 2, PRICE / 2)
    regulator, final = (
        [*body, jnp.asarray(np.vstack([form, np.zeros(n)]), "f")] for form in (riccati, np.eye(n) / 2)
    )
    # A short round compiles everything.
    improved([regulator, regulator, final])
    began = time.perf_counter()
    nets = improved([regulator] * STEPS + [final])
    seconds, x, total = time.perf_counter() - began, jnp.asarray(plant.start, "f")[None], 0.0
    for here, later in pairwise(nets):
        x, cost = follow(here, later, x, 8 * SUBSTEPS)
        total += float(cost[0])
    return {"seconds": seconds, "cost": total + float(plant.terminal(x)[0])}
