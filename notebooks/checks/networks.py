"""The checks of notebooks 5 and 9: building networks, and curing them."""

import math
import random
from typing import Any

import engine
import nn

from .verdict import (
    NotYet,
    as_number,
    call,
    check,
    close,
    compare,
    given,
    number_from,
    numbers_from,
)

ENOUGH = 0.95  # the share of the points that a neuron with good features gets right
LEARNED = 0.6  # a loss well below the 1 of a model that always answers 0


def _circle(count: int) -> tuple[list[list[float]], list[int]]:
    rng = random.Random(1)
    points = [[rng.uniform(-1, 1), rng.uniform(-1, 1)] for _ in range(count)]
    return points, [1 if x * x + y * y < 0.6 else -1 for x, y in points]


@check
def parameter_count(count: Any) -> str:
    misses = {
        "You have counted the weights. Each neuron also has a bias.": 3 * 5 + 5 * 2,
        "That is the first layer. Now add the second.": 5 * 4,
        "Each neuron has a bias of its own, in both layers.": 3 * 5 + 5 * 2 + 2,
        "The neurons of the last layer have biases too.": 5 * 4 + 5 * 2,
        "The second layer reads the outputs of the first, and not the inputs.": 5 * 4 + 2 * 4,
        "That is the number of neurons, and each has several parameters.": 5 + 2,
    }
    otherwise = "Go layer by layer. A neuron has one weight for each of its inputs, and one bias."
    compare(as_number(count, "count"), len(nn.MLP(3, [5, 2]).parameters()), misses, otherwise)
    return "Every one of them is a leaf, and gets its gradient from the same backward pass."


@check
def circle_features(features: Any) -> str:
    points, labels = _circle(100)
    size = len(numbers_from(features, *points[0]))
    if size == 0:
        raise NotYet("Return at least one feature.")
    rows = [numbers_from(features, x, y, count=size) for x, y in points]
    neuron = nn.Neuron(size, activation=None, rng=random.Random(0))

    def hinge_loss(row: list[float], label: int) -> Any:  # 0 when safely on the right side
        return (1 - label * neuron(row)).relu()

    nn.fit(hinge_loss, nn.Adam(neuron.parameters(), lr=0.1), (rows, labels), 200, progress=False)
    right = sum((neuron(row) > 0) == (label > 0) for row, label in zip(rows, labels))
    score = f"With these features, one neuron gets {right} of {len(points)} points right."
    if right < ENOUGH * len(points):
        raise NotYet(f"{score} It can only weight them and add them. What is a circle's equation?")
    return score


@check
def first_loss(answer: Any) -> str:
    for classes in 27, 1000:
        right = nn.cross_entropy([0.0] * classes, 0)
        misses = {
            "That is the probability of the right class. What is its loss?": 1 / classes,
            "A loss is never negative. It is minus the log of a probability.": -right,
            "Use the natural logarithm, math.log.": math.log10(classes),
            "Use the natural logarithm, math.log, with no base.": math.log2(classes),
        }
        otherwise = f"What probability does each of {classes} classes get, and what is its loss?"
        compare(number_from(answer, classes), right, misses, otherwise)
    return "Compare the first loss of every classifier that you train with this number."


@check
def cured_network(make_network: Any) -> str:
    points, labels = _circle(60)
    random.seed(0)
    network = given(call(make_network), "The result of make_network")
    if not isinstance(network, nn.MLP) or [len(x.neurons) for x in network.layers] != [8, 8, 8, 1]:
        raise NotYet("Return an nn.MLP with the layers that it had: [8, 8, 8, 1].")

    def loss() -> Any:
        return engine.mean((network(point) - label) ** 2 for point, label in zip(points, labels))

    if findings := nn.diagnose(network, loss()).findings:
        raise NotYet(f"diagnose says: {findings[0]}")
    optimizer = nn.Adam(network.parameters(), lr=0.03)
    losses = nn.fit(loss, optimizer, steps=60, progress=False)
    course = f"in {len(losses)} steps its loss went from {losses[0]:.2f} to {losses[-1]:.2f}."
    if losses[-1] > LEARNED:
        raise NotYet(f"diagnose finds nothing now, but {course} Can it still bend its boundary?")
    return f"diagnose finds nothing, and {course}"


@check
def training_step(take_step: Any) -> str:
    """Two steps of theirs must move the parameters as two steps of plain gradient descent do."""
    points, labels = _circle(10)
    theirs, ours = (nn.MLP(2, [3, 1], engine.tanh, rng=random.Random(0)) for _ in range(2))

    def loss_of(model: nn.MLP) -> Any:
        return engine.mean((model(point) - label) ** 2 for point, label in zip(points, labels))

    for is_first in True, False:
        before = engine.data_of(theirs.parameters())
        call(take_step, theirs, loss_of, 0.1)
        if any(not isinstance(p.data, float) for p in theirs.parameters()):
            raise NotYet("The .data of a parameter must stay a plain number.")
        nn.fit(lambda: loss_of(ours), nn.SGD(ours.parameters(), lr=0.1), steps=1)
        moves = [p.data - old for p, old in zip(theirs.parameters(), before)]
        right = [p.data - old for p, old in zip(ours.parameters(), before)]
        if not any(moves):
            raise NotYet(
                "No parameter moved. Change the .data of each, at a moment when its .grad holds "
                "the gradient of this loss."
            )
        if close(moves, right):
            continue
        if not is_first:
            raise NotYet(
                "The first step is right, but the second is not. What did the first leave?"
            )
        misses = {
            "The parameters move, but uphill.": [-move for move in right],
            "The direction is right. Scale the step by learning_rate.": [10 * m for m in right],
        }
        compare(moves, right, misses, "Move each parameter by -learning_rate times its gradient.")
    return "Two of your steps move every parameter exactly as nn.SGD does."
