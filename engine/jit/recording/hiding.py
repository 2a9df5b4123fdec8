"""Hiding what a function changes at each call, to find out whether it also reads it.

A counter or a log does no harm if it is only written to. But `if self.calls > 10` would be decided
once, for all rows and steps. No number of trial calls would be sure to show that, so the function
is recorded with a `WriteOnly` in the place of each such thing.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from operator import is_
from types import BuiltinMethodType, MethodType, MethodWrapperType
from typing import Any

from engine.jit.recording.columns import like
from engine.jit.recording.snapshot import Place, Snapshot, is_opaque, same
from engine.jit.standins import WriteOnly
from engine.op import Real

_METHODS = MethodType, BuiltinMethodType, MethodWrapperType


@contextmanager
def hiding_changes(function: Callable[..., Real], since: Snapshot) -> Iterator[Any]:
    """Hide all that differs from the snapshot. Gives the function to call meanwhile."""
    reshaped = [place.container for place in since.places if _is_reshaped(place)]
    hidden = set(map(id, reshaped + [array for array, _ in since.changed_arrays()]))

    def hide(thing: Any) -> Any:
        kind = type(thing)
        if issubclass(kind, tuple):
            parts = list(map(hide, thing))
            return thing if all(map(is_, parts, thing)) else like(thing, parts)
        if kind is partial and (arguments := hide(thing.args)) is not thing.args:
            return partial(thing.func, *arguments, **thing.keywords)
        owner = thing.__self__ if kind in _METHODS else thing
        return WriteOnly(thing) if id(owner) in hidden or is_opaque(type(owner)) else thing

    with ExitStack() as stack:
        for place in since.places:
            if id(place.container) not in hidden:
                now, keys = place.read(), _keys(place)
                pairs = zip(now[keys:], place.saved[keys:])
                shown = now[:keys] + [hide(x) if same(x, old) else WriteOnly(x) for x, old in pairs]
                if not all(map(is_, shown, now)):
                    stack.callback(place.write, now)
                    place.write(shown)
        yield hide(function)


def _is_reshaped(place: Place) -> bool:
    """Whether its length or its keys have changed, so that it has to be hidden as a whole."""
    now, keys = place.read(), _keys(place)
    return len(now) != len(place.saved) or not all(map(same, now[:keys], place.saved))


def _keys(place: Place) -> int:
    """How many of its first contents are keys."""
    return len(place.container) if isinstance(place.container, (dict, set)) else 0
