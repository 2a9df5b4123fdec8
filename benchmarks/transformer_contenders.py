"""Adam on the transformer of `transformer.py`, in gradwalk and in JAX.

A contender gives the loss before each step, and the seconds that one step takes once it runs.
gradwalk gets the names as rows of different lengths. JAX gets them padded to 16 positions.
"""

import time
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.models import SEED, Workload, batches
from benchmarks.transformer import Sizes, encode, make_loss, spelled_dot, starting_weights

RATE, BETAS, EPS = 0.003, (0.9, 0.999), 1e-8


def read_rows(path: str) -> list[list[int]]:
    names = Path(path).read_text(encoding="utf-8").lower().split()
    return [encode(name[:15]) for name in names if name.isascii() and name.isalpha()]


def gradwalk(workload: Workload, steps: int, names: str) -> tuple[Any, float]:
    import engine
    import nn

    sizes, times = Sizes(*workload.sizes), []
    weights = {name: engine.values(matrix) for name, matrix in starting_weights(sizes).items()}
    loss = make_loss(weights, sizes, spelled_dot if workload.kind == "spelled" else engine.dot)
    optimizer, half = nn.Adam(list(weights.values()), RATE, BETAS, EPS), steps // 2
    losses = nn.fit(
        engine.jit(loss),
        optimizer,
        (read_rows(names),),
        steps,
        workload.batch,
        SEED,
        progress=False,
        callback=lambda *_: times.append(time.perf_counter()),
        every=half,
    )
    return losses, (times[1] - times[0]) / half


def jax_scan(workload: Workload, steps: int, names: str) -> tuple[Any, float]:
    import jax
    import jax.numpy as jnp

    jax.config.update("jax_enable_x64", True)
    sizes, rows = Sizes(*workload.sizes), read_rows(names)
    length, head_width = sizes.positions, sizes.width // sizes.heads
    padded = np.array([row + [-1] * (length + 1 - len(row)) for row in rows], np.int32)
    weights = {name: np.array(matrix) for name, matrix in starting_weights(sizes).items()}
    for layer in range(sizes.layers):  # one product for the three of them
        parts = [weights.pop(f"{name}{layer}") for name in ("query", "key", "value")]
        weights[f"qkv{layer}"] = np.concatenate(parts)
    weights = {name: w if name in ("symbol", "position") else w.T for name, w in weights.items()}

    def norm(x: Any) -> Any:
        return x * jax.lax.rsqrt((x * x).mean(-1, keepdims=True) + 1e-5)

    def row_loss(w: Any, symbols: Any) -> Any:
        x = norm(w["symbol"][symbols[:-1]] + w["position"])
        for layer in range(sizes.layers):
            qkv = (norm(x) @ w[f"qkv{layer}"]).reshape(length, 3, sizes.heads, head_width)
            q, k, v = qkv.transpose(1, 2, 0, 3)
            scores = jnp.where(np.tri(length, dtype=bool), q @ k.mT / head_width**0.5, -jnp.inf)
            mixed = (jax.nn.softmax(scores) @ v).transpose(1, 0, 2).reshape(length, -1)
            x = x + mixed @ w[f"mix{layer}"]
            x = x + jax.nn.relu(norm(x) @ w[f"up{layer}"]) @ w[f"down{layer}"]
        targets = jax.nn.one_hot(symbols[1:], sizes.symbols)  # all 0 for the padding
        return -(targets * jax.nn.log_softmax(x @ w["head"])).sum() / targets.sum()

    def loss(w: Any, batch: Any) -> Any:
        if len(batch) == 1:
            return row_loss(w, batch[0])
        return jax.vmap(row_loss, (None, 0))(w, batch).mean()

    def step(carried: Any, batch: Any) -> Any:
        (w, mean, square, count), (beta1, beta2) = carried, BETAS
        value, gradient = jax.value_and_grad(loss)(w, batch)
        mean = jax.tree.map(lambda m, g: beta1 * m + (1 - beta1) * g, mean, gradient)
        square = jax.tree.map(lambda s, g: beta2 * s + (1 - beta2) * g * g, square, gradient)
        rate, unbias = RATE / (1 - beta1**count), 1 / (1 - beta2**count)
        w = jax.tree.map(
            lambda x, m, s: x - rate * m / (jnp.sqrt(s * unbias) + EPS), w, mean, square
        )
        return (w, mean, square, count + 1), value

    zeros = jax.tree.map(np.zeros_like, weights)
    arguments = jax.device_put(
        ((weights, zeros, zeros, 1.0), padded[batches(len(rows), workload.batch, steps)])
    )
    compiled = jax.jit(lambda *both: jax.lax.scan(step, *both)).lower(*arguments).compile()
    started = time.perf_counter()
    losses = np.asarray(compiled(*arguments)[1])
    return losses, (time.perf_counter() - started) / steps
