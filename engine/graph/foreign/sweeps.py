"""Running another engine's backward pass, and leaving its objects as they were."""

import dis
import inspect
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from copy import copy
from functools import partial, update_wrapper
from types import FunctionType
from typing import Any

from engine.graph.foreign.layout import Layout, attributes, layout_of, leaf_maker

SWEEP_NAMES = (
    "backward", "backprop", "backpropagate", "backwards", "backward_pass", "back_prop",
    "backpropagation", "compute_gradients", "compute_grads", "reverse", "back",
)  # fmt: skip


def sweep_of(value: Any) -> Callable[[Any], Any] | None:
    """What runs the engine's backward pass from a result: a method, or a function beside it.

    Its `__wrapped__` is the engine's own function.
    """
    kind = type(value)
    # Some engines give the name `backward` to each node's own closure, which is not the sweep.
    shadowed = getattr(value, "__dict__", ())
    found: list[tuple[str, Any]]
    found = [(name, getattr(kind, name, None)) for name in SWEEP_NAMES if name not in shadowed]
    found += [(name, home_of(kind).get(name)) for name in SWEEP_NAMES]
    found += [(name, x) for name, x in vars(kind).items() if name.startswith("backprop")]
    found = [(name, function) for name, function in found if _is_function(function)]
    if not found:
        return None
    # Others have a `backward` for one node's step. Then the sweep is the one that calls it.
    name, function = next((x for x in found if _calls_another(x[1], found)), found[0])

    def sweep(result: Any) -> Any:
        is_method = getattr(kind, name, None) is function
        call = getattr(result, name) if is_method else partial(function, result)
        return call(1.0) if _wants_seed(function) else call()

    return update_wrapper(sweep, function)


def _is_function(thing: Any) -> bool:
    return inspect.isfunction(thing) or inspect.ismethoddescriptor(thing)


def _calls_another(function: Any, candidates: list[tuple[str, Any]]) -> bool:
    """Whether a function loops over calls of another of the candidates."""
    code = getattr(function, "__code__", None)
    others = [name for name, other in candidates if other is not function]
    if code is None or not any(name in code.co_names for name in others):
        return False
    return any("JUMP_BACKWARD" in step.opname for step in dis.get_instructions(code))


def _wants_seed(function: Any) -> bool:
    """Whether a sweep has a parameter, with no default, for the result's own gradient."""
    is_plain = type(function) is FunctionType
    return is_plain and function.__code__.co_argcount - len(function.__defaults__ or ()) == 2


def home_of(kind: type) -> dict[str, Any]:
    """The global variables of the file or notebook in which a class was written."""
    for member in vars(kind).values():
        if type(member) is FunctionType and member.__module__ == kind.__module__:
            return member.__globals__
    return getattr(sys.modules.get(kind.__module__), "__dict__", {})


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


def own_gradients(values: list[Any], seed: float | None = None) -> list[float] | None:
    """What the engine's sweep from the last of these Values puts into each, starting from cleared
    gradients, and from a `seed` in the result if one is given. None if the engine has no sweep."""
    result = values[-1]
    layout, sweep = layout_of(result), sweep_of(result)
    if sweep is None:
        return None
    with preserved(values):
        clear_gradients(layout, values)
        if seed is not None:
            layout.set_held(result, seed)
        sweep(result)
        return [layout.held(value) for value in values]


def clear_gradients(layout: Layout, values: list[Any]) -> None:
    """Give each Value the gradient that a new one has, which is None in some engines."""
    leaf = next((value for value in values if not layout.operands(value)), values[0])
    try:
        starts_as_none = getattr(leaf_maker(leaf)(1.0), layout.gradient) is None
    except Exception:  # a class whose leaves we cannot make
        starts_as_none = any(getattr(value, layout.gradient) is None for value in values)
    for value in values:
        layout.set_held(value, None if starts_as_none else 0.0)
