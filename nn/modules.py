"""Modules: objects that own parameters, and compute with them when called."""

import functools
import math
import random
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any

from engine import Value, dot, group, relu, take
from engine.op import Real
from engine.ops import AFFINE
from engine.support.groups import open_group
from engine.support.numbers import is_array
from nn.functions import as_list
from nn.parameters import SET_IN_A_CALL, Owner, in_a_call, load_state, state_of

Activation = Callable[[Real], Real] | None


def _in_a_group(call: Callable[..., Any]) -> Callable[..., Any]:
    """Make each call of a module a group, which pictures fold into one box."""

    @functools.wraps(call)
    def grouped(self: object, *args: Any, **options: Any) -> Any:
        with group(type(self).__name__, weakref.ref(self)):
            return call(self, *args, **options)

    return grouped


class Module(Owner):
    """Subclass it, keep Values and other modules in attributes, and define `__call__`."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "__call__" in vars(cls):
            cls.__call__ = _in_a_group(vars(cls)["__call__"])  # type: ignore[method-assign]

    def __setattr__(self, name: str, value: Any) -> None:
        # What a call stores is an activation, which `parameters` must not take for a weight.
        stored = vars(self).get(SET_IN_A_CALL, ())
        if in_a_call(open_group.get()) != (name in stored):
            vars(self)[SET_IN_A_CALL] = frozenset(stored) ^ {name}
        super().__setattr__(name, value)

    def state_dict(self) -> dict[str, Any]:
        """The name of each weight, or list of weights, with its numbers. Fit for `json.dump`."""
        return state_of(self)

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Take on the numbers from `state_dict()`. If any does not fit, nothing is changed."""
        load_state(self, state)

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


class Embedding(Module):
    """A table with a row of `size` weights for each of `count` symbols: `embedding[i]` is row i."""

    def __init__(self, count: int, size: int, rng: random.Random | None = None) -> None:
        _check_size("symbols", count)
        _check_size("weights in a row", size)
        gauss = (rng or random).gauss
        self.weight = [[Value(gauss(0.0, 1.0)) for _ in range(size)] for _ in range(count)]

    def __call__(self, index: Real) -> list[Real]:
        """The row for one index, or a list of rows for a list of indices."""
        return self[index]

    def __getitem__(self, index: Real) -> list[Real]:
        if isinstance(index, (list, tuple, range)) or is_array(index):
            return [self[one] for one in as_list(index)]
        return list(take(self.weight, index))  # a copy, so that `row += more` spares the table

    def __len__(self) -> int:
        return len(self.weight)

    def __iter__(self) -> Iterator[list[Value]]:
        return map(list, self.weight)

    def __repr__(self) -> str:
        return f"Embedding({len(self.weight)}, {len(self.weight[0])})"


def _check_size(what: str, size: int) -> None:
    if size < 1:
        raise ValueError(f"the number of {what} must be at least 1, got {size}")


def _describe(activation: Activation) -> str:
    if activation is None:
        return "linear"
    return str(getattr(activation, "name", getattr(activation, "__name__", activation)))
