"""The bigram model in PyTorch and in JAX, from the weights and settings of `bigram train`.

Each stops as soon as it is within 1e-3 of the floor, which is sooner than `bigram train` does.
"""

import json
import random
import sys
from pathlib import Path
from typing import Any

import numpy as np

BETA, DECAY, EPS = 0.7, 0.95, 1e-12


def with_torch(shares: Any, start: Any, goal: float) -> float:
    import torch

    shares, weights = torch.from_numpy(shares), torch.tensor(start, requires_grad=True)
    # Adam is written out, since making a torch.optim optimiser imports for a further second.
    mean = square = torch.zeros_like(shares)
    for step in range(1, 1000):
        loss = -(shares * weights.log_softmax(1)).sum()
        if loss.item() < goal:
            break
        [gradient] = torch.autograd.grad(loss, weights)
        change, mean, square = adam(gradient, mean, square, step)
        weights.data -= change
    return float(loss.item())


def with_jax(shares: Any, start: Any, goal: float) -> float:
    import jax

    jax.config.update("jax_enable_x64", True)
    loss_and_gradient = jax.value_and_grad(lambda w: -(shares * jax.nn.log_softmax(w)).sum())

    def take_step(carried: Any) -> Any:
        _, weights, mean, square, step = carried
        loss, gradient = loss_and_gradient(weights)
        change, mean, square = adam(gradient, mean, square, step)
        return loss, weights - change, mean, square, step + 1

    train = jax.jit(lambda first: jax.lax.while_loop(lambda c: c[0] >= goal, take_step, first))
    return float(train((np.float64("inf"), start, 0 * start, 0 * start, np.float64(1)))[0])


def adam(gradient: Any, mean: Any, square: Any, step: Any) -> tuple[Any, Any, Any]:
    mean = BETA * mean + (1 - BETA) * gradient
    square = BETA * square + (1 - BETA) * gradient**2
    bias = 1 - BETA**step
    return DECAY ** (step - 1) * mean / bias / ((square / bias) ** 0.5 + EPS), mean, square


def pair_shares(path: str) -> Any:
    """Each pair's share of all pairs, for a list of ASCII names."""
    codes = np.frombuffer(b"\n" + Path(path).read_bytes().strip() + b"\n", np.uint8).astype(int)
    counts = np.bincount(codes[:-1] * 256 + codes[1:], minlength=256**2).reshape(256, 256)
    used = counts.any(axis=1)
    return counts[used][:, used] / counts.sum()


def main(library: str, path: str) -> None:
    shares, rng = pair_shares(path), random.Random(0)
    seen, limit = shares > 0, (3 / len(shares)) ** 0.5
    floor = -(shares[seen] * np.log((shares / shares.sum(1, keepdims=True))[seen])).sum()
    start = np.array([[rng.uniform(-limit, limit) for _ in shares] for _ in shares]).T.copy()
    train = with_torch if library == "torch" else with_jax
    print(json.dumps({"loss": train(shares, start, floor + 1e-3), "floor": floor}))


if __name__ == "__main__":
    main(*sys.argv[1:])
