"""Noticing that a function draws random numbers."""

import inspect
import random
from collections.abc import Callable
from contextlib import suppress
from types import ModuleType
from typing import Any

import numpy as np

from engine.value import Scalar

_MOST_OBJECTS = 5000


def generator_states(function: Callable[..., Any]) -> list[object]:
    """The states of the global generators, and of those that the function can reach by name."""
    states: list[object] = [random.getstate(), _numpy_state(np.random.get_state(legacy=False))]
    reached, seen = [function], {id(function)}
    for thing in reached:
        if isinstance(thing, random.Random):
            with suppress(NotImplementedError):  # the system's generator has no state
                states.append(thing.getstate())
        elif isinstance(thing, np.random.Generator):
            states.append(_numpy_state(thing.bit_generator.state))
        elif isinstance(thing, np.random.RandomState):
            states.append(_numpy_state(thing.get_state(legacy=False)))
        elif len(reached) < _MOST_OBJECTS:
            for part in _parts(thing):
                if id(part) not in seen:
                    seen.add(id(part))
                    reached.append(part)
    return states


def _parts(thing: Any) -> list[Any]:
    if inspect.isfunction(thing):
        if (thing.__module__ or "").partition(".")[0] in ("engine", "nn"):
            return []
        parts = [*(thing.__defaults__ or ())]
        for cell in thing.__closure__ or ():
            with suppress(ValueError):  # not yet assigned
                parts.append(cell.cell_contents)
        codes = [thing.__code__]
        for code in codes:
            codes += filter(inspect.iscode, code.co_consts)
            parts += map(thing.__globals__.get, code.co_names)
        return parts
    if isinstance(thing, (list, tuple, dict)):
        items = thing.values() if isinstance(thing, dict) else thing
        is_data = len(items) > 100 or all(isinstance(x, (Scalar, float, int)) for x in items)
        return [] if is_data else list(items)
    if isinstance(thing, (ModuleType, type, Scalar)):
        return []
    owner = [thing.__self__] if inspect.isroutine(thing) and hasattr(thing, "__self__") else []
    return owner + list(getattr(thing, "__dict__", {}).values())


def _numpy_state(state: Any) -> object:
    if isinstance(state, dict):
        return [_numpy_state(part) for part in state.values()]
    return state.tobytes() if isinstance(state, np.ndarray) else state
