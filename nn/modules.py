"""Modules: objects that own parameters, and compute with them when called."""

import functools
import math
import random
import weakref
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from types import SimpleNamespace
from typing import Any

from engine import Value, dot, group, relu
from engine.op import Real
from engine.ops import AFFINE
from nn.functions import as_list

Activation = Callable[[Real], Real] | None


def _in_a_group(call: Callable[..., Any]) -> Callable[..., Any]:
    """Make each call of a module a group, which pictures fold into one box."""

    @functools.wraps(call)
    def grouped(self: object, *args: Any, **options: Any) -> Any:
        with group(type(self).__name__, weakref.ref(self)):
            return call(self, *args, **options)

    return grouped


class Module:
    """Subclass it, keep Values and other modules in attributes, and define `__call__`."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "__call__" in vars(cls):
            cls.__call__ = _in_a_group(vars(cls)["__call__"])  # type: ignore[method-assign]

    def parameters(self) -> list[Value]:
        """The leaves in this module's attributes, lists, dicts and sub-modules, each once."""
        return list(dict.fromkeys(_leaves(vars(self), seen={id(self): self})))

    def zero_grad(self) -> None:
        """Set every parameter's gradient to 0, as each backward() adds to it."""
        for parameter in self.parameters():
            parameter.grad = 0.0


class Neuron(Module):
    """`activation(dot(w, x) + b)`. Weights are drawn from `rng`, or else from `random`."""

    def __init__(
        self,
        inputs: int,
        activation: Activation = relu,
        bias: bool = True,
        rng: random.Random | None = None,
    ) -> None:
        _check_size("inputs", inputs)
        if activation is not None and not callable(activation):
            raise TypeError(
                f"activation is a function like engine.tanh or None, not {activation!r}"
            )
        # A variance of 1/inputs keeps the sum as large as one input, however many there are.
        limit = math.sqrt(3 / inputs)
        self.w = [Value((rng or random).uniform(-limit, limit)) for _ in range(inputs)]
        self.b = Value(0.0) if bias else None
        self.activation = activation

    def __call__(self, x: Real) -> Real:
        x = as_list(x)
        if len(x) != len(self.w):
            raise ValueError(f"this neuron takes {len(self.w)} inputs, but got {len(x)}")
        total = dot(self.w, x) if self.b is None else AFFINE(*self.w, *x, self.b)
        return total if self.activation is None else self.activation(total)

    def __repr__(self) -> str:
        return f"Neuron({len(self.w)}, {_describe(self.activation)})"


class Layer(Module):
    """Neurons side by side on the same inputs. Gives a list, or one Value from one neuron."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        activation: Activation = relu,
        bias: bool = True,
        rng: random.Random | None = None,
    ) -> None:
        _check_size("outputs", outputs)
        self.neurons = [Neuron(inputs, activation, bias, rng) for _ in range(outputs)]

    def __call__(self, x: Real) -> Real:
        x = as_list(x)
        outputs = [neuron(x) for neuron in self.neurons]
        return outputs[0] if len(outputs) == 1 else outputs

    def __repr__(self) -> str:
        first = self.neurons[0]
        return f"Layer({len(first.w)}, {len(self.neurons)}, {_describe(first.activation)})"


class MLP(Module):
    """Layers in a row: `MLP(2, [16, 16, 1])` has 2 inputs and 1 output. The last is linear."""

    def __init__(
        self,
        inputs: int,
        sizes: Sequence[int],
        activation: Activation = relu,
        bias: bool = True,
        rng: random.Random | None = None,
    ) -> None:
        _check_size("layers", len(sizes))
        self.layers = [
            Layer(before, after, activation if number < len(sizes) else None, bias, rng)
            for number, (before, after) in enumerate(pairwise([inputs, *sizes]), start=1)
        ]

    def __call__(self, x: Real) -> Real:
        for layer in self.layers:
            x = layer(x)
        return x

    def __repr__(self) -> str:
        return f"MLP[{', '.join(map(repr, self.layers))}]"


def _leaves(thing: Any, seen: dict[int, object]) -> Iterator[Value]:
    if isinstance(thing, Value):
        if thing.op is None:
            yield thing
        return
    if id(thing) in seen:  # a module may point back at its owner
        return
    parts: Iterable[Any]
    if isinstance(thing, Module):
        own_list = type(thing).parameters is not Module.parameters
        parts = thing.parameters() if own_list else vars(thing).values()
    elif isinstance(thing, Mapping):
        parts = thing.values()
    elif isinstance(thing, (list, tuple, deque)):
        parts = thing
    elif isinstance(thing, SimpleNamespace):
        parts = vars(thing).values()
    elif isinstance(thing, (set, frozenset)) and any(isinstance(x, (Value, Module)) for x in thing):
        raise TypeError("keep parameters in a list: the order of a set changes from run to run")
    elif getattr(getattr(thing, "dtype", None), "kind", None) == "O":  # a NumPy array of objects
        parts = thing.ravel()
    else:
        return
    seen[id(thing)] = thing
    for part in parts:
        if type(part) is Value and part.op is None:  # nearly every part, so spare it a call
            yield part
        else:
            yield from _leaves(part, seen)


def _check_size(what: str, size: int) -> None:
    if size < 1:
        raise ValueError(f"the number of {what} must be at least 1, got {size}")


def _describe(activation: Activation) -> str:
    if activation is None:
        return "linear"
    return str(getattr(activation, "name", getattr(activation, "__name__", activation)))
