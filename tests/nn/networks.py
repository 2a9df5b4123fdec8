"""Networks to diagnose, written in the ways that people write them."""

import math
import random
from typing import Any, NamedTuple

import numpy as np

import engine
import nn
from engine import Value


class Problem(NamedTuple):
    model: Any
    loss: Any  # of one row
    data: tuple
    names: list[str]  # of its layers, from the first to the last
    weights: list[list[Value]]  # of each layer
    biases: list[list[Value]]

    def mean_loss(self):
        return engine.mean(map(self.loss, *self.data))

    def diagnose(self):
        net = self.model
        return nn.diagnose(net, self.mean_loss())

    def train(self, steps, rate=0.03):
        return nn.fit(self.loss, nn.Adam([self.weights, self.biases], rate), self.data, steps)

    def scale(self, factor, layers=slice(None)):
        for layer in self.weights[layers]:
            for weight in layer:
                weight.data *= factor
        return self


def matrix(rng, rows, columns):
    return engine.values(
        [[rng.gauss(0, columns**-0.5) for _ in range(columns)] for _ in range(rows)]
    )


def as_module(sizes, activation, rng):
    net = nn.MLP(sizes[0], sizes[1:], activation, rng=rng)
    weights = [[w for neuron in layer.neurons for w in neuron.w] for layer in net.layers]
    biases = [[neuron.b for neuron in layer.neurons] for layer in net.layers]
    names = [f"net.layers[{depth}]" for depth in range(len(weights))]
    return net, lambda x: nn.functions.as_list(net(x)), names, weights, biases


def _matrices(sizes, rng):
    ws = [matrix(rng, after, before) for before, after in zip(sizes, sizes[1:])]
    return ws, [engine.values([0.0] * size) for size in sizes[1:]], [sum(w, []) for w in ws]


def as_lists(sizes, activation, rng):
    """A dict of nested lists, with each product and each sum spelled out."""
    ws, bs, weights = _matrices(sizes, rng)

    def forward(x):
        for w, b in zip(ws, bs):
            x = [sum(wi * xi for wi, xi in zip(row, x)) + bias for row, bias in zip(w, b)]
            x = x if w is ws[-1] else [activation(total) for total in x]
        return x

    net = {f"W{depth}": w for depth, w in enumerate(ws)} | {"biases": bs}
    return net, forward, [f"net['W{depth}']" for depth in range(len(ws))], weights, bs


def as_arrays(sizes, activation, rng):
    """A list of NumPy arrays, with the inputs on the left of `@`."""
    ws, bs, weights = _matrices(sizes, rng)
    net = [array for w, b in zip(ws, bs) for array in (np.array(w).T, np.array(b))]

    def forward(x):
        for w, b in zip(net[:-2:2], net[1:-2:2]):
            x = activation(x @ w + b)
        return x @ net[-2] + net[-1]

    return net, forward, [f"net[{2 * depth}]" for depth in range(len(ws))], weights, bs


STYLES = [as_module, as_lists, as_arrays]


def feedforward(style, sizes, activation, seed, rows=16, hinge=False):
    """A classifier if there are several outputs, and else a regression or a hinge."""
    rng = random.Random(seed)
    net, forward, *parts = style(sizes, activation, rng)
    xs = [[rng.gauss(0, 1) for _ in range(sizes[0])] for _ in range(rows)]
    if (classes := sizes[-1]) > 1:
        ys = [int(classes * (math.atan2(x[0], x[1]) / math.tau % 1)) for x in xs]
        return Problem(net, lambda x, y: nn.cross_entropy(forward(x), y), (xs, ys), *parts)
    if hinge:
        ys = [math.copysign(1, x[0] * x[1]) for x in xs]
        return Problem(net, lambda x, y: (1 - y * forward(x)[0]).relu(), (xs, ys), *parts)
    ys = [math.sin(2 * x[0]) + x[1] / 2 for x in xs]
    return Problem(net, lambda x, y: (forward(x)[0] - y) ** 2, (xs, ys), *parts)


class Recurrent(nn.Module):
    def __init__(self, width, activation, rng):
        self.cell = nn.Layer(1 + width, width, activation, rng=rng)
        self.head = nn.Layer(width, 1, None, rng=rng)

    def __call__(self, xs):
        state, states = [0.0] * len(self.cell.neurons), []
        for x in xs:
            states.append(state := self.cell([x, *state]))
        return states


def recurrent(width, length, activation, seed, every_step):
    """Recall the first input at the end, or at every step the input before."""
    rng = random.Random(seed)
    net = Recurrent(width, activation, rng)

    def loss(xs):
        states = net(xs)
        if every_step:
            return nn.mse([net.head(state) for state in states[1:]], xs[:-1])
        return nn.mse(net.head(states[-1]), xs[0])

    data = ([[rng.gauss(0, 1) for _ in range(length)] for _ in range(6)],)
    weights = [[w for neuron in x.neurons for w in neuron.w] for x in (net.cell, net.head)]
    biases = [[neuron.b for neuron in x.neurons] for x in (net.cell, net.head)]
    return Problem(net, loss, data, ["net.cell", "net.head"], weights, biases)
