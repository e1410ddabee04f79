#!/usr/bin/env python3
"""u and z of a saved solution of two-wells at time 0, compiled in JAX, on a million states.

    eval_jax.py DIR

`seconds` is for the whole map from states to u and z, which is checked against `dbdp eval`.
`layer_seconds` is for the hidden layer alone, from features to u and its gradient in them. Both
leave out compilation, and neither flags outliers as `dbdp` does.
"""

import json
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

import reference
from score import dbdp

Map = Callable[[Array], tuple[Array, Array]]


def first_network(folder: Path) -> tuple[Map, list[int]]:
    """The last node in the file, which is the one at time 0, and the features that it reads."""
    data = (folder / json.loads((folder / "manifest.json").read_bytes())["weights"]["file"]).read_bytes()
    start = 8 + int.from_bytes(data[:8], "little")
    header = json.loads(data[8:start])
    nodes = json.loads(header["__metadata__"]["structure"])["nodes"]
    ridge = nodes[-1]["net"]["ridge"]

    def tensor(name: str) -> Array:
        first, end = header[f"nodes.{len(nodes) - 1}.net.ridge.{name}"]["data_offsets"]
        return jnp.asarray(np.frombuffer(data[start + first : start + end]), jnp.float32)

    centre, linear, square, outer = map(tensor, ("centre", "linear", "square", "outer"))
    inner = tensor("inner").reshape(len(outer), -1)

    def layer(features: Array) -> tuple[Array, Array]:
        g = features - centre
        p = g @ inner[:, :-1].T + inner[:, -1]
        u = ridge["constant"] + ((linear + square * g) * g).sum(-1) + jax.nn.softplus(p) @ outer
        return u, linear + 2 * square * g + (jax.nn.sigmoid(p) * outer) @ inner[:, :-1]

    return layer, ridge["inputs"]


def on_states(layer: Map, inputs: list[int], wells: reference.Wells) -> Map:
    """The first two features are the squared distances of S(T)x from the wells."""
    decay, centres = np.exp(wells.a * wells.horizon), np.stack(wells.centres)
    choice = np.eye(len(decay))[np.array(inputs[2:]) - 2]

    def u_and_z(x: Array) -> tuple[Array, Array]:
        heading = decay * x
        distances = [((heading - centre) ** 2).sum(-1, keepdims=True) for centre in centres]
        u, slopes = layer(jnp.concatenate([*distances, x @ choice.T], -1))
        pulls = slopes[:, :1] * (heading - centres[0]) + slopes[:, 1:2] * (heading - centres[1])
        return u, np.sqrt(wells.noise) * (2 * decay * pulls + slopes[:, 2:] @ choice)

    return u_and_z


def seconds(function: Map, rows: Array) -> float:
    def in_chunks(chunks: int) -> float:
        x = rows.reshape(chunks, -1, rows.shape[1]).block_until_ready()
        run = jax.jit(lambda x: jax.lax.map(function, x)).lower(x).compile()
        began = time.perf_counter()
        results = jax.block_until_ready(run(x))
        elapsed = time.perf_counter() - began
        del results
        return elapsed

    # Chunks that stay in the cache may beat one large batch. Each way has three runs.
    return min(in_chunks(chunks) for chunks in 3 * (1, 100, 1000))


def evaluate(folder: Path, count: int) -> dict[str, float]:
    (layer, inputs), wells = first_network(folder), reference.two_wells()
    whole, states = on_states(layer, inputs, wells), wells.sample(0, count, np.random.default_rng(0))
    with tempfile.NamedTemporaryFile(suffix=".npy") as file:
        np.save(file.name, states[:100])
        answer = dbdp("eval", folder, "--time", 0, "--coefficients", file.name)
    x = jnp.asarray(states, jnp.float32)
    if not all(
        np.allclose(answer[key], ours, atol=1e-4) for key, ours in zip("uz", whole(x[:100]), strict=True)
    ):
        raise RuntimeError("the two programs compute different functions")
    return {"seconds": seconds(whole, x), "layer_seconds": seconds(layer, x[:, : len(inputs)])}


if __name__ == "__main__":
    print(json.dumps(evaluate(Path(sys.argv[1]), 1_000_000)))
