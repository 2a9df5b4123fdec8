"""What the pickles in `pickles/` hold. Run with release 0.1.0 on the path, it writes them again."""

import pickle
import random
from pathlib import Path

import engine
import nn
from engine import Op, Value

FOLDER = Path(__file__).parent / "pickles"
DATA = [[0.0, 1.0], [1.0, 0.5], [-1.0, 2.0]], [1.0, 0.0, 0.5]


def cubed(x):
    return x**3


def cubed_partials(out, x):
    return (3 * x**2,)


class Parameter(Value):
    pass


class Net(nn.Module):
    def __init__(self):
        self.body = nn.MLP(2, [3, 2], engine.tanh, rng=random.Random(0))
        self.pool, self.bend = engine.mean, Op("cube", cubed, cubed_partials, "keep it small")
        self.scale = Parameter(0.5, "scale")
        self.scale.note = "mine"
        with engine.group("frozen"):
            self.shift = Value(0.25).detach()

    def __call__(self, x):
        return self.bend(self.pool(self.body(x))) * self.scale + self.shift


def train(model, optimizer):
    return nn.fit(lambda x, y: (model(x) - y) ** 2, optimizer, DATA, steps=5)


def training(kind, **options):
    model = Net()
    optimizer = kind(model.parameters(), 0.05, **options)
    train(model, optimizer)
    return model, optimizer


def graph():
    x, w = Value(3.0, "x"), Value(-0.5)
    y = engine.dot([x, 2], [w, w]).sin() + x.detach() * w
    for _ in range(1500):  # deeper than Python can recurse
        y = y * 1.0
    y.label = "y"
    engine.grad(y, [x])
    y.backward()
    return x, w, y


MAKERS = {
    "adam": lambda: training(nn.Adam, weight_decay=0.01),
    "sgd": lambda: training(nn.SGD, momentum=0.9, nesterov=True),
    "graph": graph,
}


def write():
    for name, make in MAKERS.items():
        (FOLDER / f"{name}-0.1.0.pickle").write_bytes(pickle.dumps(make()))
