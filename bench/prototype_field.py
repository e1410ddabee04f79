"""A field network in plain JAX, for additive noise and the driver -|z|^2 / 2.

u is an integral of a network of smoothed copies of the field, or in `euclidean` a sum over k.
"""

import time
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from plants import Plant
from soap import State, Weights, fit, fresh, layers, normals, through, with_gradient, with_one

WIDTH, SAMPLES, BATCH, RATE = 32, 1024, 32, 1e-2
# The paths that judge a feedback, and about their steps.
PATHS, FINE_STEPS = 512, 512


def channels(plant: Plant, x: Array) -> Array:
    if plant.given:
        return jnp.stack([x, *(own + 0 * x for own in plant.given)], -1)
    smooth = np.exp(np.outer([0, 0.2, 0.8, 3.2, 12.5], plant.rates * plant.horizon))
    bands = np.vstack([smooth[1], 3 * (smooth[:-1] - smooth[1:])])
    return ((x[:, None] * bands) @ plant.values).swapaxes(1, 2)


def solve(
    plant: Plant, steps: int = 16, epochs: int = 4, reach: float = 1.1, rounds: int = 2
) -> dict[str, float]:
    """The seconds of training, without compilation, and a bound on the relative error of z."""
    rng, h, n, root = (
        np.random.default_rng(0),
        plant.horizon / steps,
        len(plant.start),
        jnp.asarray(plant.root, "f"),
    )
    step = jax.jit(partial(plant.step, h))

    def network(w: Weights, x: Array) -> Array:
        first = channels(plant, x)
        local = jnp.concatenate([through(w[:-1], first), first, first**2], -1)
        return (with_one(jnp.einsum("bpc,p->bc", local, plant.weights)) @ w[-1])[:, 0]

    z_of = jax.jit(lambda w, x: root * with_gradient(partial(network, w), x)[1])

    def loss(w: Weights, x: Array, y: Array, g: Array) -> Array:
        value, gradient = with_gradient(partial(network, w), x)
        return 0.02 * (value - y).var() + ((root * (gradient - g)) ** 2).sum(-1).mean()

    def regress(state: State, x: Array, labels: tuple[Array, Array], epochs: int, rate: float) -> State:
        w, moments, count = fit(state, loss, (x, *labels), BATCH, epochs, rate)
        return [*w[:-1], w[-1].at[-1, 0].add((labels[0] - network(w, x)).mean())], moments, count

    @jax.jit
    def node(state: State, before: Weights, x: Array, noise: Array) -> State:
        later = state[0]
        a = z_of(before, x) - 2 * z_of(later, x)

        def ahead(x: Array) -> Array:
            z = z_of(later, x)
            return network(later, x) - h / 2 * (z * (z / 2 + a)).sum(-1)

        def label(x: Array) -> Array:
            return sum(ahead(step(x, sign * noise + h**0.5 * a)) for sign in (1, -1)) / 2 + h / 4 * (
                a * a
            ).sum(-1)

        return regress(state, x, with_gradient(label, x), epochs, RATE)

    end = jax.jit(lambda w, x: regress(fresh(w), x, with_gradient(plant.terminal, x), 6 * epochs, 3 * RATE))

    def improved(nets: list[Weights]) -> list[Weights]:
        states = [jnp.asarray(plant.start + np.sqrt(plant.spread) * normals(rng, SAMPLES, n), "f")]
        follows, size = rng.choice([0.0, 1.0, 1.0], (SAMPLES, 1)), rng.uniform(1.1, reach, (SAMPLES, 1))
        for w in nets[:-1]:
            states.append(
                step(states[-1], size * normals(rng, SAMPLES, n) - h**0.5 * follows * z_of(w, states[-1]))
            )
        state = end(nets[-1], states[-1])
        nets = [state[0]] * 2
        for x in reversed(states[:-1]):
            state = node(state, nets[1], x, normals(rng, SAMPLES, n))
            nets.insert(0, state[0])
        return jax.block_until_ready(nets[:-1])

    count = channels(plant, jnp.zeros((1, n))).shape[-1]
    nets = [[*layers(rng, count, WIDTH, WIDTH, gain=1.5), jnp.zeros((WIDTH + 2 * count + 1, 1))]] * (
        steps + 1
    )
    # Two short rounds compile everything.
    improved(improved(nets[:3]))
    began = time.perf_counter()
    for _ in range(rounds):
        nets = improved(nets)
    seconds = time.perf_counter() - began

    # By Itô's isometry, the variance of a path's cost less its martingale is at least the squared error of z.
    parts = max(FINE_STEPS // steps, 8)
    x, effort, martingale = jnp.tile(jnp.asarray(plant.start, "f"), (PATHS, 1)), jnp.zeros(PATHS), 0.0
    dt, fine_step = h / parts, jax.jit(partial(plant.step, h / parts))
    for i, j in np.ndindex(steps, parts):
        share, noise = (j + 0.5) / parts, normals(rng, PATHS, n)
        z = (1 - share) * z_of(nets[i], x) + share * z_of(nets[i + 1], x)
        effort, martingale = effort + dt * (z * z).sum(-1), martingale + dt**0.5 * (z * noise).sum(-1)
        x = fine_step(x, noise - dt**0.5 * z)
    costs = effort / 2 + plant.terminal(x) - martingale
    return {"seconds": seconds, "cost": float(costs.mean()), "z": float(costs.var() / effort.mean()) ** 0.5}
