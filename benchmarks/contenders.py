"""Plain SGD on a workload, in each library.

A contender takes the workload and a number of steps, and compiles what it needs. It gives a
function to call once, which trains from the starting weights and returns the loss before each step.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from benchmarks.models import RATE, SEED, Workload, arrays, batches

Train = Callable[[], Any]


def gradwalk_model(workload: Workload) -> tuple[Any, list[Any], Any]:
    """The loss of one row, the parameters at their starting weights, and the columns."""
    import engine
    import nn

    weights, x, y = arrays(workload)
    model, kind = nn.Module(), workload.kind
    if workload.sizes:
        activation = getattr(engine, workload.activation)
        net = model.net = nn.MLP(workload.sizes[0], workload.sizes[1:], activation)
    if kind in ("letters", "bigram", "pairs"):
        table = model.table = [list(map(engine.Value, row)) for row in weights[-1]]
    data: Any = (x, 27 * y) if kind == "bigram" else (x, y)
    if kind == "pairs":
        data = (*y.nonzero(), y[y > 0] * np.count_nonzero(y))

    def letters(context: Any, target: Any) -> Any:
        return nn.cross_entropy(net([v for i in context for v in engine.take(table, i)]), target)

    losses: dict[str, Callable[..., Any]] = {
        "hinge": lambda x, y: (1 - y * net(x)).relu(),
        "classes": lambda x, y: nn.cross_entropy(net(x), y),
        "letters": letters,
        "bigram": lambda i, counts: -engine.dot(counts, nn.log_softmax(engine.take(table, i))),
        "pairs": lambda i, j, count: count * nn.cross_entropy(engine.take(table, i), j),
    }
    start = np.concatenate([array.ravel() for array in weights]).tolist()
    for parameter, number in zip(model.parameters(), start, strict=True):
        parameter.data = number
    return losses[kind], model.parameters(), data


def gradwalk(workload: Workload, steps: int) -> Train:
    import engine
    import nn

    function, parameters, data = gradwalk_model(workload)
    loss = engine.jit(function)

    def train(steps: int, rate: float) -> Any:
        optimizer = nn.SGD(parameters, rate)
        return nn.fit(loss, optimizer, data, steps, workload.batch, SEED, progress=False)

    train(1, 0.0)
    return lambda: train(steps, RATE)


def _array_model(workload: Workload, ops: Any) -> tuple[list[Any], Any, Any, Any]:
    """The weights, inputs, targets and loss for an array library whose functions are in `ops`."""
    weights, x, y = arrays(workload)
    depth = max(len(workload.sizes) - 1, 0)
    parts = [part.copy() for w in weights[:depth] for part in (w[:, :-1].T, w[:, -1])]

    def loss(p: Any, x: Any, y: Any) -> Any:
        if not depth:
            return -(y * ops["log_softmax"](p[0])).sum()
        if workload.kind == "letters":
            x = p[-1][x].reshape(len(x), -1)
        for layer in range(depth):
            x = x @ p[2 * layer] + p[2 * layer + 1]
            x = ops[workload.activation](x) if layer < depth - 1 else x
        return ops["relu"](1 - y * x[:, 0]).mean() if workload.kind == "hinge" else ops["nll"](x, y)

    return parts + weights[depth:], x, y, loss


def _jax_step(workload: Workload) -> tuple[Any, Any, Any, Any]:
    import jax
    import jax.numpy as jnp

    jax.config.update("jax_enable_x64", True)
    ops = {"tanh": jnp.tanh, "sin": jnp.sin}
    ops |= {name: getattr(jax.nn, name) for name in ("relu", "sigmoid", "log_softmax")}
    ops["nll"] = lambda x, y: -jnp.take_along_axis(jax.nn.log_softmax(x), y[:, None], 1).mean()
    weights, x, y, loss = _array_model(workload, ops)

    def step(p: Any, x: Any, y: Any, rows: Any) -> Any:
        batch = (x, y) if rows is None else (x[rows], y[rows])
        value, gradients = jax.value_and_grad(loss)(p, *batch)
        return [w - RATE * g for w, g in zip(p, gradients)], value

    return jax, step, jax.device_put(weights), jax.device_put((x, y))


def jax_scan(workload: Workload, steps: int) -> Train:
    jax, step, weights, data = _jax_step(workload)
    order = jax.device_put(batches(workload.rows, workload.batch, steps))

    @jax.jit
    def scan(weights: Any, data: Any, order: Any) -> Any:
        return jax.lax.scan(lambda p, rows: step(p, *data, rows), weights, order, length=steps)

    compiled = scan.lower(weights, data, order).compile()
    return lambda: np.asarray(compiled(weights, data, order)[1])


def jax_step(workload: Workload, steps: int) -> Train:
    jax, step, weights, data = _jax_step(workload)
    step, order = jax.jit(step), batches(workload.rows, workload.batch, steps)
    step(weights, *data, None if order is None else order[0])

    def train() -> Any:
        p, losses = weights, []
        for rows in [None] * steps if order is None else order:
            p, loss = step(p, *data, rows)
            losses.append(loss)
        loss.block_until_ready()
        return losses

    return train


def pytorch(workload: Workload, steps: int) -> Train:
    import torch

    ops = {name: getattr(torch, name) for name in ("relu", "tanh", "sigmoid", "sin")}
    ops |= {"log_softmax": lambda x: x.log_softmax(1), "nll": torch.nn.functional.cross_entropy}
    weights, x, y, loss = _array_model(workload, ops)
    x, y, order = (
        torch.from_numpy(x),
        torch.from_numpy(y),
        batches(workload.rows, workload.batch, steps),
    )

    def train() -> Any:
        p, losses = [torch.tensor(w, requires_grad=True) for w in weights], []
        for rows in [None] * steps if order is None else torch.tensor(order):
            value = loss(p, x, y) if rows is None else loss(p, x[rows], y[rows])
            gradients = torch.autograd.grad(value, p)
            with torch.no_grad():
                torch._foreach_add_(p, gradients, alpha=-RATE)
            losses.append(value.item())
        return losses

    return train
