#!/usr/bin/env python3
"""u and z of a saved solution's network at time 0, compiled in JAX, on a million states.

    eval_jax.py DIR

The network is fed its features directly, where `dbdp` first computes them from the state and also
flags outliers. `seconds` leaves out compilation. Both favour JAX.
"""

import json
import sys
import time
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array


def first_network(folder: Path) -> dict[str, Array]:
    """The tensors of the last node in the file, which is the one at time 0."""
    data = (folder / json.loads((folder / "manifest.json").read_bytes())["weights"]["file"]).read_bytes()
    start = 8 + int.from_bytes(data[:8], "little")
    header = json.loads(data[8:start])
    node = len(json.loads(header["__metadata__"]["structure"])["nodes"]) - 1
    spans = {
        name: header[f"nodes.{node}.net.ridge.{name}"]["data_offsets"]
        for name in ("centre", "linear", "square", "outer", "inner")
    }
    return {
        name: jnp.asarray(np.frombuffer(data[start + a : start + b]), jnp.float32)
        for name, (a, b) in spans.items()
    }


def evaluate(folder: Path, count: int) -> dict[str, float]:
    net = first_network(folder)
    inner = net["inner"].reshape(len(net["outer"]), -1)
    root = 0.5 / jnp.arange(1, len(net["centre"]) + 1)

    def u_and_z(x: Array) -> tuple[Array, Array]:
        g = x - net["centre"]
        p = g @ inner[:, :-1].T + inner[:, -1]
        u = ((net["linear"] + net["square"] * g) * g).sum(-1) + jax.nn.softplus(p) @ net["outer"]
        gradient = net["linear"] + 2 * net["square"] * g + (jax.nn.sigmoid(p) * net["outer"]) @ inner[:, :-1]
        return u, root * gradient

    states = net["centre"] + 0.1 * jax.random.normal(jax.random.key(0), (count, len(root)))

    def seconds(chunks: int) -> float:
        x = states.reshape(chunks, -1, len(root)).block_until_ready()
        run = jax.jit(lambda x: jax.lax.map(u_and_z, x)).lower(x).compile()
        began = time.perf_counter()
        jax.block_until_ready(run(x))
        return time.perf_counter() - began

    # Chunks that stay in the cache may beat one large batch. Each way has three runs.
    return {"seconds": min(seconds(chunks) for chunks in 3 * (1, 100, 1000))}


if __name__ == "__main__":
    print(json.dumps(evaluate(Path(sys.argv[1]), 1_000_000)))
