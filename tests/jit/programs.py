"""Random programs over lists, as models are written: layers, lookups, attention, recurrences."""

import math
import random

import numpy as np

import engine
import nn
from engine import Value, take
from engine.ops import OPS
from tests.table import REFERENCE

SYMBOLS = 3


class Program:
    """`program(symbols, x)` for a list of whole numbers of any length, and 3 floats."""

    def __init__(self, seed):
        self.rng, self.leaves = random.Random(seed), []
        self.width = self.rng.choice([1, 2, 3, 4, 5, 8, 9, 17])
        self.table, self.start = self.matrix(SYMBOLS), self.matrix(1)[0]
        makers = [self.layer, self.spelled, self.with_numpy, self.any_op, self.any_op, self.shuffle]
        makers += [self.attention, self.recurrence, self.norm, self.convolution, self.pick]
        self.blocks = [self.rng.choice(makers)() for _ in range(self.rng.randint(1, 4))]

    def matrix(self, rows, columns=None):
        size = columns or self.width
        made = [[Value(self.rng.gauss(0, size**-0.5)) for _ in range(size)] for _ in range(rows)]
        self.leaves += sum(made, [])
        return made

    def __call__(self, symbols, x):
        vectors = [take(self.table, symbol) for symbol in symbols]
        vectors.append([w * x[place % 3] for place, w in enumerate(self.start)])
        for block in self.blocks:
            vectors = block(vectors, symbols)
        last = vectors[-1] + [self.start[0]] + [1.0] * SYMBOLS
        losses = [nn.cross_entropy(last, symbol) for symbol in (*symbols, 0)]
        return engine.mean(map(engine.logsumexp, vectors)) + sum(losses)

    def layer(self):
        layer = nn.Layer(self.width, self.width, engine.tanh, rng=self.rng)
        self.leaves += layer.parameters()
        return lambda vectors, _: [nn.functions.as_list(layer(v)) for v in vectors]

    def spelled(self):
        rows, [bias] = self.matrix(self.width), self.matrix(1)
        return lambda vectors, _: [
            [sum((w * x for w, x in zip(row, v)), b).relu() for row, b in zip(rows, bias)]
            for v in vectors
        ]

    def with_numpy(self):
        matrix = np.array(self.matrix(self.width))
        return lambda vectors, _: (np.array(vectors) @ matrix).tolist()

    def any_op(self):
        """An op of the table, near a point at which it is smooth."""
        name = self.rng.choice(list(REFERENCE))
        points = [p for p in REFERENCE[name][1] if all(1e-3 < abs(x) < 10 for x in p)]
        point = self.rng.choice(points)

        def near(v, place):
            nudges = (engine.sin(v[(place + k) % len(v)]) for k in range(len(point)))
            return OPS[name](*(x * (1 + 0.1 * nudge) for x, nudge in zip(point, nudges)))

        return lambda vectors, _: [[near(v, place) for place in range(len(v))] for v in vectors]

    def shuffle(self):
        picks = self.rng.choices(range(self.width + 2), k=self.width - 1)
        return lambda vectors, _: [
            [v[-1], *([*v, Value(0.5), v[0].detach()][pick] for pick in picks)]
            for v in vectors[::-1]
        ]

    def attention(self):
        def attend(query, keys):
            shares = nn.softmax([-math.inf] + [engine.dot(query, key) for key in keys])
            return [engine.dot(shares[1:], column) for column in zip(*keys)]

        return lambda vectors, _: [attend(v, vectors[: t + 1]) for t, v in enumerate(vectors)]

    def recurrence(self):
        rows = self.matrix(self.width, 2 * self.width)

        def block(vectors, _):
            states = [[0.0] * self.width]
            for v in vectors:
                states.append([engine.dot(row, v + states[-1]).tanh() for row in rows])
            return states[1:]

        return block

    def norm(self):
        [gains] = self.matrix(1)
        return lambda vectors, _: [
            [g.exp() * x / (engine.dot(v, v) + 0.1) ** 0.5 for g, x in zip(gains, v)]
            for v in vectors
        ]

    def convolution(self):
        [kernel] = self.matrix(1, 3)
        return lambda vectors, _: [
            [engine.dot(kernel, [0, *v, 0][at : at + 3]) for at in range(len(v))] for v in vectors
        ]

    def pick(self):
        """Lookups in what has been computed, and in tables whose items repeat."""
        table = self.rng.choices([0.5, 0.5, 0.5, self.start[0], self.start[-1]], k=SYMBOLS)

        def block(vectors, symbols):
            picked = [take((vectors * SYMBOLS)[:SYMBOLS], symbol) for symbol in symbols[:2]]
            return vectors + [[x * take(table, s) for x in v] for v, s in zip(picked, symbols)]

        return block

    def columns(self, rows, lengths):
        lengths = self.rng.choices(lengths, k=rows)
        symbols = [self.rng.choices(range(SYMBOLS), k=length) for length in lengths]
        return symbols, [[self.rng.gauss(0, 1) for _ in range(3)] for _ in range(rows)]
