"""Running another engine's backward pass, and leaving its objects as they were."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from copy import copy
from operator import methodcaller
from types import FunctionType
from typing import Any

from engine.graph.foreign.layout import Layout, attributes, layout_of

SWEEP_NAMES = (
    "backward", "backprop", "backpropagate", "backwards", "backward_pass", "back_prop",
    "backpropagation", "compute_gradients", "compute_grads", "reverse", "back",
)  # fmt: skip


def sweep_of(value: Any) -> Callable[[Any], Any] | None:
    """What runs the engine's backward pass from a result: a method, or a function beside it."""
    kind = type(value)
    for name in SWEEP_NAMES:
        # Some engines give the name `backward` to each node's own closure, which is not the sweep.
        if callable(getattr(kind, name, None)) and name not in getattr(value, "__dict__", ()):
            return _seeded(methodcaller(name), getattr(kind, name))
    for name in SWEEP_NAMES:
        if type(function := home_of(kind).get(name)) is FunctionType:
            return _seeded(function, function)
    return None


def home_of(kind: type) -> dict[str, Any]:
    """The global variables of the file or notebook in which a class was written."""
    for member in vars(kind).values():
        if type(member) is FunctionType and member.__module__ == kind.__module__:
            return member.__globals__
    return getattr(sys.modules.get(kind.__module__), "__dict__", {})


def _seeded(sweep: Callable[[Any], Any], function: Any) -> Callable[[Any], Any]:
    """A sweep that has no default for the result's own gradient is handed a 1."""
    if type(function) is FunctionType:
        required = function.__code__.co_argcount - len(function.__defaults__ or ())
        if required == 2:
            return lambda result: function(result, 1.0)
    return sweep


@contextmanager
def preserved(values: Iterable[Any]) -> Iterator[None]:
    """Put every attribute of these objects back afterwards, whatever happens."""
    saved = [(value, attributes(value)) for value in values]
    # A sweep may also empty a list of operands, or add to a NumPy gradient in place.
    contents = [(x, copy(x)) for _, kept in saved for x in kept.values() if _is_mutable(x)]
    try:
        yield
    finally:
        for value, kept in saved:
            for name in attributes(value).keys() - kept.keys():
                object.__delattr__(value, name)
            for name, attribute in kept.items():
                object.__setattr__(value, name, attribute)
        for container, content in contents:
            _refill(container, content)


def _is_mutable(thing: Any) -> bool:
    return type(thing) in (list, set, dict) or type(thing).__name__ == "ndarray"


def _refill(container: Any, content: Any) -> None:
    if not isinstance(container, (set, dict)):
        container[slice(None) if isinstance(container, list) else ...] = content
    elif isinstance(container, dict) or len(container) != len(content):  # a set keeps its order
        container.clear()
        container.update(content)


def own_gradients(values: list[Any]) -> list[float] | None:
    """What the engine's sweep from the last of these Values puts into each, starting from cleared
    gradients. None if the engine has no sweep."""
    result = values[-1]
    layout, sweep = layout_of(result), sweep_of(result)
    if sweep is None:
        return None
    with preserved(values):
        clear_gradients(layout, values)
        sweep(result)
        return [layout.held(value) for value in values]


def clear_gradients(layout: Layout, values: list[Any]) -> None:
    """Give each Value the gradient that a new one has, which is None in some engines."""
    leaf = next((value for value in values if not layout.operands(value)), values[0])
    try:
        starts_as_none = getattr(type(leaf)(1.0), layout.gradient) is None
    except Exception:  # a class that needs more than a number to make a Value
        starts_as_none = False
    for value in values:
        layout.set_held(value, None if starts_as_none else 0.0)
