"""The function under test and its inputs: evaluate it, move them, and put everything back."""

import inspect
import numbers
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from math import isfinite
from typing import Any

from engine import ops
from engine.calculus import grad
from engine.check import graphs
from engine.support.numbers import as_number
from engine.value import Value

__tracebackhide__ = True


@contextmanager
def restoring(values: Iterable[Any]) -> Iterator[None]:
    """Put every `.data` and `.grad` back afterwards, whatever happens."""
    saved = [(value, value.data, value.grad) for value in values]
    try:
        yield
    finally:
        for value, data, gradient in saved:
            value.data, value.grad = data, gradient


@dataclass(frozen=True)
class Backprop:
    """What backprop claims for each input, and the rounding that a comparison must allow for."""

    gradients: list[float]
    slack: list[float]
    noise: float


class Problem:
    """`call()` computes a Value from `inputs`. `root` is its result at their present `point`."""

    def __init__(self, call: Callable[[], Any], inputs: list[Any], names: list[str]) -> None:
        self.call, self.inputs, self.names = call, inputs, names
        self.point = [float(value.data) for value in inputs]
        with self.moved(dict(enumerate(self.point))):  # on floats, as every later call is
            self.root = call()
        self.height = _number(self.root)
        if isinstance(self.root, numbers.Real):
            self.root = Value(self.height)

    @property
    def native(self) -> bool:
        """Whether the graph is this engine's, so that its rules can be read."""
        return isinstance(self.root, Value)

    @contextmanager
    def moved(self, moves: dict[int, float]) -> Iterator[None]:
        """Hold the inputs at these indexes at these numbers."""
        try:
            for index, number in moves.items():
                self.inputs[index].data = number
            yield
        finally:
            for index in moves:
                self.inputs[index].data = self.point[index]

    def evaluate(self, moves: dict[int, float]) -> float:
        """The result's number after these moves."""
        with self.moved(moves):
            return _number(self.call())  # read it now, as the result may be an input itself

    def backprop(self) -> Backprop:
        """Run the engine's own `backward()` from zeroed gradients, and leave no trace of it."""
        graph = graphs.nodes(self.root)
        with restoring(graph + self.inputs):
            for node in graph + self.inputs:
                node.grad = 0.0
            self.root.backward()
            gradients = [float(value.grad) for value in self.inputs]
            noise = graphs.noise(graph)
        if not self.native:
            return Backprop(gradients, [0.0] * len(gradients), noise)
        blind = graphs.blind_spots(self.root, noise)
        return Backprop(gradients, [blind.get(value, 0.0) for value in self.inputs], noise)

    def derivative(self, name: str, weights: dict[int, float]) -> "Problem":
        """A weighted sum of gradients as a new problem, whose gradients are second derivatives."""
        chosen = [self.inputs[index] for index in weights]

        def call() -> Any:
            result = self.call()
            if not isinstance(result, Value):
                return 0.0
            return ops.dot(weights.values(), grad(result, chosen))

        return Problem(call, self.inputs, [f"{other} (in {name})" for other in self.names])


def _number(result: Any) -> float:
    number = result.data if graphs.is_value(result) else result
    if not isinstance(number, numbers.Real):
        raise TypeError(f"f must return one Value (sum a list of them), got {result!r:.60}")
    return float(number)


def gather(
    f: Callable[..., Any], point: Sequence[Any], wrt: Any
) -> tuple[list[Any], list[Any], list[str]]:
    """The arguments for `f`, the inputs to differentiate by (each once), and their names."""
    named: dict[int, tuple[Any, str]] = {}

    def enrol(thing: Any, name: str, convert: bool) -> Any:
        if not graphs.is_value(thing):
            if isinstance(thing, Iterable) and not isinstance(thing, (str, bytes, dict)):
                parts = [enrol(part, f"{name}[{i}]", convert) for i, part in enumerate(thing)]
                return _like(thing, parts)
            if not convert:
                raise TypeError(f"wrt takes Values, such as model.parameters(), got {thing!r:.60}")
            thing = Value(as_number(thing))
        if isinstance(thing, Value) and thing.op is not None:
            raise TypeError(f"an input is a leaf such as Value(0.5), not {thing!r:.70}")
        if not isinstance(thing.data, numbers.Real):
            raise TypeError(f"the .data of {name} must be a real number, got {thing.data!r:.60}")
        named.setdefault(id(thing), (thing, str(getattr(thing, "label", None) or name)))
        return thing

    if not callable(f) or graphs.is_value(f):
        raise TypeError(f"gradcheck needs a function that it can call again, got {f!r:.60}")
    if wrt is None:
        point = [enrol(x, name, True) for x, name in zip(point, _argument_names(f, len(point)))]
    else:
        enrol(wrt, "wrt", False)
    if not any(isfinite(value.data) for value, _ in named.values()):
        raise ValueError("no finite input to check: write gradcheck(f, 2.0), or give wrt=params")
    return list(point), [value for value, _ in named.values()], [name for _, name in named.values()]


def _like(container: Any, parts: list[Any]) -> Any:
    """The parts as a list, or as a NumPy array of objects if they came from an array."""
    if not hasattr(container, "astype"):
        return parts
    array = container.astype(object)
    array[:] = parts
    return array


def _argument_names(f: Callable[..., Any], count: int) -> list[str]:
    try:
        parameters = list(inspect.signature(f).parameters.values())
    except (TypeError, ValueError):
        parameters = []
    names = [p.name for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD]
    return (names + [f"x{index}" for index in range(len(names), count)])[:count]
