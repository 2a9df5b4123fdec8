"""The models of the compiled benchmark, as plain arrays that each contender starts from."""

from typing import Any, NamedTuple

import numpy as np

from benchmarks.bigram_peers import pair_shares
from benchmarks.moons import moons, starting_weights


class Workload(NamedTuple):
    kind: str  # "hinge", "classes", "letters", "bigram", "pairs", "transformer" or "spelled"
    sizes: tuple[int, ...] = ()
    activation: str = "relu"
    rows: int = 0
    batch: int | None = None
    steps: int = 2000
    target: str = ""


MOONS = (2, 16, 16, 1)
LETTERS = Workload("letters", (30, 200, 27), "tanh", 20_000, 32, 30_000)
# The sizes of a transformer are its width, its heads and its layers.
TRANSFORMER = Workload("transformer", (16, 4, 1), batch=1, steps=30_000, target="2×")
WORKLOADS = {
    "transformer, one name a step": TRANSFORMER,
    "transformer, spelled with sum": TRANSFORMER._replace(kind="spelled", target="the same"),
    "3-4-4-1, 4 rows": Workload("hinge", (3, 4, 4, 1), rows=4, steps=200_000, target="10×"),
    "moons, 100 rows": Workload("hinge", MOONS, rows=100, steps=30_000, target="2×"),
    "moons, 1,000 rows": Workload("hinge", MOONS, rows=1000, steps=5000, target="2×"),
    "bigram, a row for each symbol": Workload("bigram", steps=50_000, target="1×"),
    "letter model, batches of 32": LETTERS._replace(target="2×"),
    "letter model, batches of 256": LETTERS._replace(batch=256, steps=4000),
    "bigram, a row for each pair": Workload("pairs", steps=50_000, target="1×"),
    "moons, tanh, 100 rows": Workload("hinge", MOONS, "tanh", 100, steps=20_000),
    "moons, sin, 100 rows": Workload("hinge", MOONS, "sin", 100, steps=5000),
    "moons, batches of 1": Workload("hinge", MOONS, rows=1000, batch=1, steps=50_000),
    "moons, 100,000 rows": Workload("hinge", MOONS, rows=100_000, steps=50),
    "10 layers of 12, sigmoid, 50 rows": Workload(
        "hinge", (12,) * 10 + (1,), "sigmoid", 50, steps=20_000
    ),
    "64-128-10, batches of 100": Workload("classes", (64, 128, 10), "relu", 2000, 100, 10_000),
    "784-64-10, batches of 64": Workload("classes", (784, 64, 10), "relu", 2000, 64, 5000, "1.5×"),
    "100-300-300-10, batches of 8": Workload(
        "classes", (100, 300, 300, 10), "relu", 999, 8, 10_000, "1.5×"
    ),
}
# Further shapes, which have no targets. They run only when asked for by name.
OTHERS = {
    "other: transformer 24 wide, 3 heads, 2 layers": Workload(
        "transformer", (24, 3, 2), batch=1, steps=5000
    ),
    "other: transformer 64 wide, 8 heads": Workload("transformer", (64, 8, 1), batch=1, steps=2000),
    "other: transformer 32 wide, batches of 16": Workload(
        "transformer", (32, 4, 1), batch=16, steps=1500
    ),
    "other: transformer, batches of 8": TRANSFORMER._replace(batch=8, steps=4000, target=""),
    "other: transformer, batches of 100": TRANSFORMER._replace(batch=100, steps=500, target=""),
    "other: letter model, batches of 1": LETTERS._replace(batch=1, steps=50_000),
    "other: letter model, batches of 5": LETTERS._replace(batch=5),
    "other: 37-91-53-10, batches of 17": Workload(
        "classes", (37, 91, 53, 10), "tanh", 999, 17, 20_000
    ),
    "other: 256-256-10, batches of 300": Workload(
        "classes", (256, 256, 10), "relu", 3000, 300, 1000
    ),
    "other: 20-500-1, 200 rows": Workload("hinge", (20, 500, 1), rows=200, steps=3000),
}
RATE, SEED = 0.05, 0


def arrays(workload: Workload) -> tuple[list[Any], Any, Any]:
    """The weights, the inputs and the targets. A layer has a row for each neuron, bias last."""
    rng, (kind, sizes, _, rows, *_) = np.random.default_rng(0), workload
    weights = [np.array(layer) for layer in starting_weights(sizes)]
    if kind in ("bigram", "pairs"):
        from bigram.lists.reader import BUNDLED

        return [rng.normal(size=(27, 27))], np.arange(27), pair_shares(str(BUNDLED))
    if kind == "letters":
        table, contexts = rng.normal(size=(27, 10)), rng.integers(27, size=(rows, 3))
        return [*weights, table], contexts, rng.integers(27, size=rows)
    if sizes == MOONS:
        return weights, *map(np.array, moons(rows))
    x = rng.normal(size=(rows, sizes[0]))
    return weights, x, np.sign(x[:, 0] * x[:, 1]) if kind == "hinge" else x[:, :10].argmax(1)


def batches(rows: int, batch: int | None, steps: int) -> Any:
    """The rows that `nn.fit` takes at each step, or None if it takes all."""
    if batch is None:
        return None
    from nn.batches import Batches

    return np.asarray(Batches(rows, batch, SEED).peek(steps)).reshape(steps, -1)
