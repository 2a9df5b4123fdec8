"""Real programs to look at. Each gives its result after `backward()`, and its variables."""

import random

import engine
import nn
from benchmarks.transformer import Sizes, encode, make_loss, spelled_dot, starting_weights
from engine import Value, trace


def view(function, program, **options):
    """Call draw, steps or explain where the program's variables are, so that they give names."""
    return eval(
        "_function(loss, **_options)", program | {"_function": function, "_options": options}
    )


def mlp(rows=4, sizes=(4, 4, 1), inputs=3, activation=engine.tanh):
    rng = random.Random(0)
    model = nn.MLP(inputs, sizes, activation=activation, rng=rng)
    xs = [[rng.uniform(-2, 2) for _ in range(inputs)] for _ in range(rows)]
    loss = engine.mean([(model(x) - (-1) ** row) ** 2 for row, x in enumerate(xs)])
    loss.backward()
    return {"model": model, "loss": loss}


def recurrent(rounds=20):
    w, start = Value(1.2), Value(0.5)
    s = start
    for _ in range(rounds):
        s = (w * s).tanh()
    s.backward()
    return {"w": w, "start": start, "loss": s}


def transformer(dot=spelled_dot, name="em", width=8):
    sizes = Sizes(width=width, heads=2)
    weights = {name: engine.values(w) for name, w in starting_weights(sizes).items()}
    with trace():
        loss = make_loss(weights, sizes, dot)(encode(name))
    loss.backward()
    return {"weights": weights, "loss": loss}


def neuron(w, x, b):
    z = w * x + b
    return z.tanh()


def two_neurons(x, w1, w2, b):
    h = neuron(w1, x, b)
    y = neuron(w2, h, b)
    error = y - 1
    return error**2
