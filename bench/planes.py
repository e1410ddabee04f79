"""Allen-Cahn and Navier-Stokes with noise on a periodic square, by exponax and by py-pde.

They are the forward equations of `patches` and `vortices`. Times leave out compilation. Accuracy is
that of the path without noise at T, in relative L2.
"""

import json
import math
import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import exponax
import jax
import jax.numpy as jnp
import numpy as np
import pde
from jax import Array

from command import dbdp

STEPS = 100
# py-pde draws one path at a time on one core. It draws at most these, and is credited with all cores.
MOST_TIMED = 4


@dataclass(frozen=True)
class Plane:
    name: str
    length: float
    diffusivity: float
    # The share of the grid's frequencies on which the nonlinear term has no aliasing.
    kept: float
    start: Callable[[np.ndarray, np.ndarray], np.ndarray]
    noise: Callable[[np.ndarray], np.ndarray]

    def highest(self, points: int) -> int:
        return int(self.kept * (points // 2) - 1)

    def modes(self, points: int) -> str:
        return str([2 * self.highest(points) + 1] * 2)

    def stepper(self, points: int, steps: int, order: int) -> exponax.BaseStepper:
        shared = {"diffusivity": self.diffusivity, "order": order, "dealiasing_fraction": self.kept}
        if self.name == "vortices":
            # Its stream function has the other sign.
            shared["vorticity_convection_scale"] = -1.0
            return exponax.stepper.NavierStokesVorticity(2, self.length, points, 1 / steps, **shared)
        drift = {"first_order_coefficient": 2.0, "third_order_coefficient": -2.0}
        return exponax.stepper.reaction.AllenCahn(2, self.length, points, 1 / steps, **shared, **drift)

    def first(self, points: int, shift: float = 0) -> np.ndarray:
        s = (np.arange(points) + shift) * self.length / points
        return self.start(*np.meshgrid(s, s, indexing="ij"))


PATCHES = Plane(
    "patches",
    4.0,
    0.02,
    1 / 2,
    lambda a, b: 0.3 * np.cos(np.pi * a / 2) * np.sin(np.pi * b / 2) - 0.1,
    lambda k: 0.08 / (1 + (k / 5) ** 4),
)
VORTICES = Plane(
    "vortices",
    2 * np.pi,
    0.05,
    2 / 3,
    lambda a, b: 4 * np.sin(a) * np.sin(b) + 3 * np.cos(2 * a + 1) + 2 * np.sin(a + 2 * b),
    lambda k: 2 * (k > 0) / (1 + (k / 2) ** 4),
)


@dataclass
class Result:
    seconds: float
    # The fewest of our steps that are as accurate.
    our_steps: int
    # The mean squared norm at T, if the noise is ours.
    energy: float | None = None


def best_of_three(run: Callable[[], object]) -> float:
    def timed() -> float:
        began = time.perf_counter()
        run()
        return time.perf_counter() - began

    # A run of many seconds needs no second look.
    first = timed()
    return first if first > 5 else min(first, timed(), timed())


def without_noise(plane: Plane, points: int, steps: int, order: int, shift: float = 0) -> np.ndarray:
    run = exponax.repeat(plane.stepper(points, steps, order), steps)
    return np.asarray(jax.jit(run)(jnp.asarray(plane.first(points, shift))[None])[0])


def steps_to_match(plane: Plane, theirs: np.ndarray, truth: np.ndarray, centred: bool) -> int:
    """Both arrays have values at the corners of the cells, or at their centres."""
    points = len(truth)
    changes = ["--set", f"space.modes={plane.modes(points)}", "--set", "dynamics.diffusion=0"]
    for steps in (4, 6, 8, 12, 16, 25, 35, 50, 70, 85, 100, 105, 110, 120, 140, 200, 400):
        sizes = ["--paths", 1, "--steps", steps, "--every", steps, "--grid", 2 * points + 1]
        answer = json.loads(dbdp("simulate", plane.name, *changes, *sizes, seconds=60).stdout)
        fine = np.reshape(answer["moments"]["mean"]["x"][-1], (2 * points + 1,) * 2)
        ours = fine[int(centred) : -1 : 2, int(centred) : -1 : 2]
        # The same scheme on the same steps differs by rounding.
        if np.linalg.norm(ours - truth) <= 1.02 * np.linalg.norm(theirs - truth):
            return steps
    raise RuntimeError(f"dbdp does not reach the rival's accuracy on {plane.name} at {points} points")


@cache
def steps_to_match_exponax(plane: Plane, points: int) -> int:
    theirs, truth = (without_noise(plane, points, STEPS, order) for order in (2, 4))
    return steps_to_match(plane, theirs, truth, centred=False)


def by_exponax(plane: Plane, points: int, paths: int) -> Result:
    """Its second-order step in Fourier space, and then the exact noise of the heat equation on our modes."""
    stepper, highest = plane.stepper(points, STEPS, 2), plane.highest(points)
    rows = np.arange(-highest, highest + 1)
    k = 2 * np.pi / plane.length * np.hypot(rows[:, None], np.arange(highest + 1))
    rate = np.maximum(2 * plane.diffusivity * k**2, 1e-9)
    kick = points**2 / plane.length * np.sqrt(plane.noise(k) * -np.expm1(-rate / STEPS) / rate)

    def path(key: Array) -> Array:
        def step(i: Array, x: Array) -> Array:
            noise = jax.random.normal(jax.random.fold_in(key, i), kick.shape, jnp.complex64)
            # The field is real, so the first column holds each coefficient and its conjugate.
            noise = noise.at[:, 0].set((noise[:, 0] + noise[::-1, 0].conj()) / math.sqrt(2))
            return stepper.step_fourier(x).at[0, rows, : highest + 1].add(kick * noise)

        return jnp.fft.irfft2(jax.lax.fori_loop(0, STEPS, step, jnp.fft.rfft2(plane.first(points)[None])))

    keys = jax.random.split(jax.random.key(0), paths)
    run, energies = jax.jit(jax.vmap(path)).lower(keys).compile(), []
    seconds = best_of_three(lambda: energies.append(float((run(keys) ** 2).mean()) * plane.length**2))
    return Result(seconds, steps_to_match_exponax(plane, points), energies[0])


def by_py_pde(points: int, paths: int) -> Result:
    """Euler-Maruyama under numba, with its own white noise, which is cheaper than ours."""
    plane, grid = PATCHES, pde.CartesianGrid([(0, PATCHES.length)] * 2, points, periodic=True)
    # More steps only where fewer would be unstable.
    steps = max(STEPS, math.ceil(4.2 * plane.diffusivity * (points / plane.length) ** 2))

    def compiled(noise: float) -> Callable[[], np.ndarray]:
        equation = pde.PDE({"c": f"{plane.diffusivity} * laplace(c) + 2 * (c - c**3)"}, noise=noise)
        start = pde.ScalarField(grid, plane.first(points, 0.5))
        advance = pde.EulerSolver(equation, backend="numba").make_stepper(start, 1 / steps)

        def path() -> np.ndarray:
            state = start.copy()
            advance(state, 0.0, 1.0)
            return state.data

        path()
        return path

    noisy, timed = compiled(1e-3), min(paths, MOST_TIMED)
    seconds = best_of_three(lambda: [noisy() for _ in range(timed)]) / timed
    truth = without_noise(plane, 3 * points, STEPS, 4, 1.5)[::3, ::3]
    our_steps = steps_to_match(plane, compiled(0)(), truth, centred=True)
    return Result(seconds * math.ceil(paths / (os.cpu_count() or 1)), our_steps)
