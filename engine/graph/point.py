"""The point at which a function is run: its arguments as Values, and a name for each."""

import inspect
from collections.abc import Callable, Iterable, Sequence
from numbers import Real
from typing import Any

from engine.graph.foreign import is_value, layout_of, leaf_maker
from engine.support.numbers import as_number
from engine.value import Value

__tracebackhide__ = True


def gather(
    f: Callable[..., Any], point: Sequence[Any], wrt: Any = None
) -> tuple[list[Any], list[Any], list[str]]:
    """The arguments for `f`, the leaves among them (each once), and the leaves' names.

    A plain number becomes a leaf, also inside lists and arrays. If `wrt` is given, the leaves are
    the Values in it, and the arguments are passed on as they are.
    """
    named: dict[int, tuple[Any, str]] = {}

    def enrol(thing: Any, name: str) -> Any:
        if not is_value(thing):
            if _is_collection(thing):
                return _like(thing, [enrol(part, f"{name}[{i}]") for i, part in enumerate(thing)])
            if wrt is not None:
                raise TypeError(f"wrt takes Values, such as model.parameters(), got {thing!r:.60}")
            if hasattr(thing, "__dict__") and hasattr(thing, "__mul__") and not _is_real(thing):
                layout_of(thing)  # somebody's Value, with a piece missing: this says which
            if isinstance(thing, (str, dict)) or thing is None or callable(thing):
                raise TypeError(
                    f"{name} is {thing!r:.60}, but a point holds only real numbers and Values, "
                    "also in lists and arrays. Pass the rest yourself, as in lambda x: f(x, other)"
                )
            thing = make_leaf(as_number(thing))
        if isinstance(thing, Value) and thing.op is not None:
            raise TypeError(f"an input is a leaf such as Value(0.5), not {thing!r:.70}")
        attribute = layout_of(thing).number
        if not _is_real(number := getattr(thing, attribute)):
            raise TypeError(f"the .{attribute} of {name} must be a real number, got {number!r:.60}")
        named.setdefault(id(thing), (thing, str(getattr(thing, "label", None) or name)))
        return thing

    make_leaf = _class_of_leaves(point)
    if wrt is None:
        point = [enrol(x, name) for x, name in zip(point, argument_names(f, len(point)))]
    else:
        enrol(wrt, "wrt")
    return list(point), [leaf for leaf, _ in named.values()], [name for _, name in named.values()]


def argument_names(f: Callable[..., Any], count: int) -> list[str]:
    """What `f` calls its first `count` arguments."""
    try:
        parameters = list(inspect.signature(f).parameters.values())
    except (TypeError, ValueError):  # a built-in function need not have a signature
        parameters = []
    names = [p.name for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD]
    return (names + [f"x{index}" for index in range(len(names), count)])[:count]


def _class_of_leaves(point: Sequence[Any]) -> Callable[[float], Any]:
    """Plain numbers join the engine of the point's Values, since two engines do not mix."""
    things = list(point)
    for thing in things:
        if is_value(thing):
            return Value if isinstance(thing, Value) else leaf_maker(thing)
        if isinstance(thing, (list, tuple)):
            things += thing
    return Value


def _is_real(thing: Any) -> bool:
    return isinstance(thing.item() if getattr(thing, "shape", None) == () else thing, Real)


def _is_collection(thing: Any) -> bool:
    flat = isinstance(thing, (str, bytes, dict)) or getattr(thing, "shape", None) == ()
    return isinstance(thing, Iterable) and not flat


def _like(container: Any, parts: list[Any]) -> Any:
    """The parts as a list, or as a NumPy array of objects if they came from an array."""
    if not hasattr(container, "astype"):
        return parts
    array = container.astype(object)
    array[:] = parts
    return array
