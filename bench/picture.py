"""Draws the README's picture, with the package and Matplotlib: python bench/picture.py docs/steering.png"""

import sys

import matplotlib.pyplot as plt
import numpy as np

import dbdp

GRID, STEPS = 129, 200


def main(path: str) -> None:
    solution = dbdp.solve("allen-cahn", set={"dynamics.horizon": 2}, tolerance=0.02)
    problem = solution.problem
    free, steered = (
        dbdp.simulate(solution, controlled=is_controlled, paths=2000, steps=STEPS)
        for is_controlled in [False, True]
    )
    # A typical path: the one whose end without control has the median mean.
    shown = np.argsort(free["x"][:, -1, 0])[1000]
    forcing = [solution.forcing(t, x) for t, x in zip(steered["t"], steered["x"][shown], strict=True)]
    panels = {
        f"Left alone: expected cost {steered['uncontrolled']['cost']:.2f}": free["x"][shown],
        f"The same noise, steered: {steered['cost']:.2f}": steered["x"][shown],
        "The learned feedback": np.array(forcing),
    }
    figure, axes = plt.subplots(1, 3, figsize=(10, 2.6), sharey=True, layout="constrained")
    for panel, (title, states) in zip(axes, panels.items(), strict=True):
        values, extent = problem.values(states, GRID).T, (0, problem.horizon, 0, 1)
        image = panel.imshow(
            values, cmap="RdBu_r", vmin=-1.5, vmax=1.5, origin="lower", extent=extent, aspect="auto"
        )
        panel.set(title=title, xlabel="t")
    axes[0].set(ylabel="s")
    figure.colorbar(image, ax=axes, ticks=[-1, 0, 1], pad=0.015)
    figure.savefig(path, dpi=110)


if __name__ == "__main__":
    main(sys.argv[1])
