#!/usr/bin/env python3
"""The forward equation of allen-cahn by the default scheme of `stochastic`, compiled in JAX.

    simulate_jax.py 32

The scheme is exponential Runge-Kutta with a tamed drift. The cube is taken without aliasing, by a
matrix or by fast transforms, whichever is faster. `seconds` leaves out compilation.
"""

import json
import sys
import time
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.scipy.fft import dct, idct

import reference


def cubes(modes: int) -> list[Callable[[Array], Array]]:
    """Two ways from the coefficients of x to those of its cube."""
    points = 2 * modes
    waves = np.cos(np.pi * np.outer(np.arange(modes), np.arange(points) + 0.5) / points)
    waves[1:] *= np.sqrt(2)
    return [
        lambda x: (x @ waves) ** 3 @ (waves.T / points),
        lambda x: points * dct(idct(x, n=points, norm="ortho") ** 3, norm="ortho")[:, :modes],
    ]


def simulate(modes: int, paths: int, steps: int) -> dict[str, float]:
    """The time taken, and the mean of the squared norm of the last state."""
    h, k = 1 / steps, np.arange(1.0, modes + 1)
    z = -0.01 * (np.pi * (k - 1)) ** 2 * h
    phi_1 = reference.decayed(z, 1)
    phi_2 = np.r_[0.5, (phi_1[1:] - 1) / z[1:]]
    decay = np.where(z < -40, 0, np.exp(z))
    kick = np.sqrt(0.5 / k**2 * h * reference.decayed(2 * z, 1))
    start = jnp.tile(reference.padded([-0.5, 0.4 / np.sqrt(2)], modes), (paths, 1))

    def compiled(cube: Callable[[Array], Array]) -> Callable[[int], Array]:
        def drift(x: Array) -> Array:
            f = x - cube(x)
            ratio = h * h * (f * f).sum(-1, keepdims=True) / ((x * x).sum(-1, keepdims=True) + 1e-30)
            return f * jax.lax.rsqrt(jnp.sqrt(1 + ratio**2))

        def step(i: Array, x: Array) -> Array:
            f, noise = drift(x), jax.random.normal(jax.random.fold_in(jax.random.key(0), i), x.shape)
            predicted = decay * x + h * phi_1 * f + kick * noise
            return predicted + h * phi_2 * (drift(predicted) - f)

        run = jax.jit(lambda x, count: jax.lax.fori_loop(0, count, step, x)).lower(start, 1).compile()
        return lambda count: run(start, count)

    def timed(run: Callable[[int], Array], count: int) -> dict[str, float]:
        began = time.perf_counter()
        ends = run(count).block_until_ready()
        return {"seconds": time.perf_counter() - began, "energy": float((ends * ends).sum(-1).mean())}

    faster = min(map(compiled, cubes(modes)), key=lambda run: timed(run, 3)["seconds"])
    return min((timed(faster, steps) for _ in range(3)), key=lambda run: run["seconds"])


if __name__ == "__main__":
    print(json.dumps(simulate(int(sys.argv[1]), 10_000, 100)))
