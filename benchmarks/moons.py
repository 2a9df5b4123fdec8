"""Data and starting weights that every contender shares."""

import math
import random
from collections.abc import Sequence
from itertools import pairwise


def moons(rows: int) -> tuple[list[list[float]], list[float]]:
    """Two noisy half circles that interlock, labelled -1 and 1."""
    rng, points, labels = random.Random(0), [], []
    for row in range(rows):
        angle, side = math.pi * row / rows, 1.0 if row % 2 else -1.0
        centre = (0.5 + side / 2, 0.25 + side / 4)
        offset = (-side * math.cos(angle), -side * math.sin(angle))
        points.append([c + o + rng.gauss(0, 0.1) for c, o in zip(centre, offset)])
        labels.append(side)
    return points, labels


def starting_weights(sizes: Sequence[int]) -> list[list[list[float]]]:
    """For each layer and each of its neurons, the weights and then the bias."""
    rng = random.Random(1)
    return [
        [[rng.gauss(0, inputs**-0.5) for _ in range(inputs + 1)] for _ in range(outputs)]
        for inputs, outputs in pairwise(sizes)
    ]
