"""A small transformer over names, as plain functions over lists of Values.

weights = {name: engine.values(w) for name, w in starting_weights(Sizes()).items()}
loss = make_loss(weights, Sizes())    # or dot=spelled_dot
loss(encode("emma")).backward()
"""

import random
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import engine
import nn

Vector = Sequence[Any]
Dot = Callable[[Vector, Vector], Any]


class Sizes(NamedTuple):
    """The defaults come to 4,192 weights."""

    width: int = 16
    heads: int = 4
    layers: int = 1
    positions: int = 16
    symbols: int = 27


def starting_weights(sizes: Sizes, seed: int = 0) -> dict[str, list[list[float]]]:
    """Each matrix by name, with a row for each of its outputs."""
    width, rng = sizes.width, random.Random(seed)
    shapes = {"symbol": (sizes.symbols, width), "position": (sizes.positions, width)}
    for layer in range(sizes.layers):
        shapes |= {f"{name}{layer}": (width, width) for name in ("query", "key", "value", "mix")}
        shapes |= {f"up{layer}": (4 * width, width), f"down{layer}": (width, 4 * width)}
    shapes["head"] = (sizes.symbols, width)
    return {
        name: [[rng.gauss(0, 0.08) for _ in range(columns)] for _ in range(rows)]
        for name, (rows, columns) in shapes.items()
    }


def encode(name: str) -> list[int]:
    """The letters a to z as 1 to 26, with the boundary 0 at both ends."""
    return [0, *(ord(letter) - ord("a") + 1 for letter in name), 0]


def spelled_dot(ws: Vector, xs: Vector) -> Any:
    return sum(w * x for w, x in zip(ws, xs))


def make_loss(
    weights: dict[str, Any], sizes: Sizes, dot: Dot = engine.dot
) -> Callable[[Sequence[Any]], Any]:
    """The mean loss of predicting each symbol of one name from the symbols before it."""
    head_width = sizes.width // sizes.heads

    def linear(matrix: Sequence[Vector], x: Vector) -> Vector:
        return [dot(row, x) for row in matrix]

    def add(x: Vector, y: Vector) -> Vector:
        return [a + b for a, b in zip(x, y)]

    def rms_norm(x: Vector) -> Vector:
        scale = (dot(x, x) / len(x) + 1e-5) ** -0.5
        return [a * scale for a in x]

    def attend(query: Vector, keys: list[Vector], values: list[Vector]) -> Vector:
        mixed = []
        for start in range(0, sizes.width, head_width):
            head = slice(start, start + head_width)
            shares = nn.softmax(dot(query[head], key[head]) / head_width**0.5 for key in keys)
            mixed += [dot(shares, column) for column in zip(*(value[head] for value in values))]
        return mixed

    def block(layer: int, x: Vector, keys: list[Vector], values: list[Vector]) -> Vector:
        normed = rms_norm(x)
        query = linear(weights[f"query{layer}"], normed)
        keys.append(linear(weights[f"key{layer}"], normed))
        values.append(linear(weights[f"value{layer}"], normed))
        x = add(x, linear(weights[f"mix{layer}"], attend(query, keys, values)))
        hidden = [a.relu() for a in linear(weights[f"up{layer}"], rms_norm(x))]
        return add(x, linear(weights[f"down{layer}"], hidden))

    def loss(symbols: Sequence[Any]) -> Any:
        keys: list[list[Vector]] = [[] for _ in range(sizes.layers)]
        values: list[list[Vector]] = [[] for _ in range(sizes.layers)]
        losses = []
        for position in range(min(len(symbols) - 1, sizes.positions)):
            embedding = engine.take(weights["symbol"], symbols[position])
            x = rms_norm(add(embedding, weights["position"][position]))
            for layer in range(sizes.layers):
                x = block(layer, x, keys[layer], values[layer])
            losses.append(nn.cross_entropy(linear(weights["head"], x), symbols[position + 1]))
        return engine.mean(losses)

    return loss
