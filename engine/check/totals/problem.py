"""The function under test and its inputs: evaluate it, move them, and ask for the gradients.

The gradients come from our engine, from someone else's, or from a formula derived by hand.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from copy import deepcopy
from dataclasses import dataclass, replace
from itertools import count
from math import isclose, isfinite
from numbers import Real
from typing import Any

from engine import backprop, ops
from engine.arrays import data_of
from engine.calculus import grad
from engine.check.totals.rounding import all_gradients, noise_in, rounding_of, unverifiable
from engine.graph import Unreadable, read
from engine.graph.auditing.numbers import ROUNDING, uncancelled
from engine.graph.foreign import Layout, is_value, layout_of, nodes_behind, own_gradients
from engine.support.groups import tracer
from engine.value import Value

__tracebackhide__ = True

MOST_NODES = 100_000  # NumPy code of real size would take minutes and gigabytes on Values


@dataclass(frozen=True)
class Claim:
    """The gradient that is claimed for each input, and what a comparison must allow for."""

    gradients: list[float]
    noise: float  # the rounding in the result
    slack: list[float]  # the part of each gradient that differences cannot confirm

    @staticmethod
    def from_graph(claimed: list[float], gradients: dict[Any, float], inputs: list[Any]) -> "Claim":
        """Size up the rounding from the `gradients` of all the nodes of the result's graph."""
        noise = noise_in(gradients)
        slack = unverifiable(gradients, noise)
        return Claim(claimed, noise, [slack.get(value, 0.0) for value in inputs])


class Problem(ABC):
    """`call()` computes a result from `inputs`. At their `point` it is `root`, worth `y`."""

    claimant = "backprop"
    twin: Claim | None = None  # that of a graph which does the same, once `find_rounding` has one

    def __init__(self, call: Callable[[], Any], inputs: list[Any], names: list[str]) -> None:
        self.call, self.inputs, self.names = call, inputs, names
        self.layout: Layout = layout_of(inputs[0])
        self.point = [self.layout.data(value) for value in inputs]
        with self.moved(dict(enumerate(self.point))):  # on floats, as every later call is
            self.root = call()
            self.y = self.number(self.root)

    @abstractmethod
    def claim(self) -> Claim:
        """Get the gradients, and leave no trace of it."""

    def find_rounding(self) -> bool:
        """Look more closely at the rounding, before a gradient is blamed. False if we cannot."""
        return False

    @contextmanager
    def moved(self, moves: dict[int, float]) -> Iterator[None]:
        """Hold the inputs at these indexes at these numbers, and put them back whatever happens."""
        layout, inputs = self.layout, self.inputs
        before = {index: getattr(inputs[index], layout.number) for index in moves}
        try:
            for index, number in moves.items():
                layout.set_data(inputs[index], _like(before[index], number))
            yield
        finally:
            for index, number in before.items():
                layout.set_data(inputs[index], number)

    def evaluate(self, moves: dict[int, float]) -> float:
        """The result's number after these moves."""
        with self.moved(moves):
            return self.number(self.call())  # read it now, as the result may be an input itself

    def number(self, result: Any) -> float:
        """The number in a result, which may be a plain one."""
        if self.layout.fits(result):
            return self.layout.data(result)
        if not isinstance(_unwrapped(result), Real):
            raise TypeError(f"f must return one Value (sum a list of them), got {result!r:.60}")
        return float(result)

    def reaches_an_input(self) -> bool:
        """Whether any input is in the result's graph."""
        graph = nodes_behind(self.root) if is_value(self.root) else []
        return not set(map(id, graph)).isdisjoint(map(id, self.inputs))


class OwnProblem(Problem):
    """A function on our Values, whose graph tells how much it rounds."""

    def __init__(self, call: Callable[[], Any], inputs: list[Any], names: list[str]) -> None:
        super().__init__(call, inputs, names)
        if not isinstance(self.root, Value):
            self.root = Value(self.y)

    def claim(self) -> Claim:
        """Run `backward()` itself, from zeroed gradients."""
        gradients = all_gradients(backprop.nodes(self.root))
        held = {node: node.grad for node in [*gradients, *self.inputs]}
        try:
            backprop.store(held, [0.0] * len(held))
            self.root.backward()
            claimed = [float(value.grad) for value in self.inputs]
        finally:
            backprop.store(held, held.values())
        return Claim.from_graph(claimed, gradients, self.inputs)

    def reaches_an_input(self) -> bool:
        """Whether any input is in the result's graph."""
        return not set(backprop.nodes(self.root)).isdisjoint(self.inputs)

    def derivative(self, name: str, weights: dict[int, float]) -> "OwnProblem":
        """A weighted sum of gradients as a new problem, whose gradients are second derivatives."""
        chosen = [self.inputs[index] for index in weights]

        def call() -> Any:
            result = self.call()
            if not isinstance(result, Value):
                return 0.0
            return ops.dot(weights.values(), grad(result, chosen))

        return OwnProblem(call, self.inputs, [f"{other} (in {name})" for other in self.names])


class ForeignProblem(Problem):
    """A function on the Values of someone else's engine."""

    def claim(self) -> Claim:
        """Run their sweep, from cleared gradients."""
        count = len(self.inputs)
        if not self.layout.fits(self.root):
            return Claim([0.0] * count, 0.0, [0.0] * count)
        graph = nodes_behind(self.root)[::-1]  # the result comes last
        left = own_gradients(self.inputs + graph)
        assert left is not None  # an engine with no sweep has been refused
        if self.twin:
            return replace(self.twin, gradients=left[:count])
        noise = rounding_of(zip(map(self.layout.data, graph), left[count:]))
        return Claim(left[:count], noise, [0.0] * count)

    def find_rounding(self) -> bool:
        """Read their graph, which shows where its paths cancel. False if it cannot be read."""
        with suppress(Unreadable):
            graph = read(self.root, variables={})
            gradients = all_gradients(graph.nodes)
            inputs: list[Any] = list(map(graph.node_of, self.inputs))
            twin, sizes = Claim.from_graph([], gradients, inputs), uncancelled(graph.nodes)
            # Their sweep may follow each path by itself, so that nothing cancels until the end.
            by_paths = [ROUNDING * sizes.get(node, 0.0) for node in inputs]
            by_paths = [error if isfinite(error) else 0.0 for error in by_paths]
            self.twin = replace(twin, slack=list(map(max, twin.slack, by_paths)))
        return self.twin is not None


class FormulaProblem(Problem):
    """A function on plain numbers and arrays, and a `formula` for its gradient.

    The point is kept as Values, only so that its numbers can be moved one by one. Each call gets a
    plain copy of it, which it may change.
    """

    claimant = "formula"

    def __init__(
        self,
        f: Callable[..., Any],
        formula: Callable[..., Any],
        arguments: dict[str, Any],
        inputs: list[Any],
        names: list[str],
    ) -> None:
        super().__init__(lambda: f(*map(data_of, arguments.values())), inputs, names)
        self.f, self.formula, self.arguments = f, formula, arguments

    def number(self, result: Any) -> float:
        """The number that f gave."""
        if not is_value(result) and not isinstance(_unwrapped(result), Real):
            raise TypeError(f"f must return one number (sum an array of them), got {result!r:.60}")
        return super().number(result)

    def claim(self) -> Claim:
        """Call the formula, and match what it gives to the inputs."""
        given = self.formula(*map(data_of, self.arguments.values()))
        shapes = [_shape(argument) for argument in self.arguments.values()]
        if len(shapes) == 1 and _shape(given)[:1] != (1,) or [_shape(given)] == shapes:
            given = [given]  # the gradient of a single argument need not be in a tuple
        if not _shape(given) or len(given) != len(shapes):
            raise TypeError(
                f"gradient must return one gradient for each argument of f "
                f"({', '.join(self.arguments)}), got {given!r:.60}"
            )
        totals = dict.fromkeys(self.inputs, 0.0)
        for (name, argument), gradient in zip(self.arguments.items(), given):
            for value, number in _matched(name, argument, gradient):
                totals[value] += number
        claimed = list(totals.values())
        if self.twin:
            return replace(self.twin, gradients=claimed)
        return Claim(claimed, rounding_of(zip(self.point, claimed)), [0.0] * len(claimed))

    def find_rounding(self) -> bool:
        """Run f on Values, whose graph shows its rounding. False if it cannot take them."""
        try:
            with _at_most(MOST_NODES):
                twin = OwnProblem(self._call_on_values, self.inputs, self.names)
            if isclose(twin.y, self.y):
                self.twin = twin.claim()
        except Exception:  # f was written for floats, and may well call math
            self.twin = None
        self.evaluate({})  # an f that stores its arguments must be left with floats
        return self.twin is not None

    def _call_on_values(self) -> Any:
        same = {id(value): value for value in self.inputs}  # new lists, but the same Values
        return self.f(*deepcopy(list(self.arguments.values()), same))


@contextmanager
def _at_most(nodes: int) -> Iterator[None]:
    """Stop the code inside with an error once it has made this many Values."""
    made = count()

    def watch(_: Value) -> None:
        if next(made) > nodes:
            raise MemoryError

    token = tracer.set(watch)
    try:
        yield
    finally:
        tracer.reset(token)


def _matched(name: str, argument: Any, gradient: Any) -> Iterator[tuple[Value, float]]:
    """Each Value in an argument, with its entry of the gradient."""
    if _shape(argument) != _shape(gradient):
        raise ValueError(
            f"the gradient of {name} must have its shape, {_shape(argument)}, "
            f"but has the shape {_shape(gradient)}"
        )
    if not isinstance(argument, Value):
        for index, (part, entry) in enumerate(zip(argument, gradient)):
            yield from _matched(f"{name}[{index}]", part, entry)
    elif isinstance(_unwrapped(gradient), Real):
        yield argument, float(gradient)
    else:
        raise TypeError(f"the gradient of {name} must be made of numbers, got {gradient!r:.60}")


def _shape(thing: Any) -> tuple[int, ...]:
    """The shape of an array, or of nested lists, going by the first item of each."""
    if hasattr(thing, "shape"):
        return tuple(thing.shape)
    if not isinstance(thing, (list, tuple)):
        return ()
    return len(thing), *(_shape(thing[0]) if thing else ())


def _unwrapped(number: Any) -> Any:
    """A NumPy array with no axis holds one number."""
    return number.item() if getattr(number, "shape", None) == () else number


def _like(old: Any, number: float) -> Any:
    """The number as a float, or as an array with no axis for an engine that keeps those."""
    if type(old).__name__ != "ndarray":
        return number
    array = old.astype(float)
    array[()] = number
    return array
