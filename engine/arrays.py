"""Between nested lists or NumPy arrays of numbers, and the same shapes of Values."""

from collections.abc import Callable, Iterable
from typing import Any

from engine.support.numbers import as_number, is_array
from engine.value import Value


def values(numbers: Any) -> Any:
    """A new leaf for each number, in the same shape: a list gives a list, and an array an array."""
    return _map(Value, numbers, object)


def data_of(values: Any) -> Any:
    """The `.data` of each Value, in the same shape. A plain number among them stays as it is."""
    return _map(lambda x: float(x.data) if isinstance(x, Value) else as_number(x), values, float)


def grad_of(values: Any) -> Any:
    """The `.grad` of each Value, in the same shape."""
    return _map(_grad, values, float)


def _grad(value: Any) -> float:
    if not isinstance(value, Value):
        raise TypeError(f"grad_of needs Values, got {value!r:.60}. Make them with engine.values")
    return float(value.grad or 0.0)


def _map(function: Callable[[Any], Any], things: Any, dtype: type) -> Any:
    if is_array(things):
        import numpy as np  # whoever made the array has loaded it already

        array = np.asarray(things)
        results = map(function, array.ravel().tolist())
        return np.fromiter(results, dtype, array.size).reshape(array.shape)
    if isinstance(things, dict):
        return {key: _map(function, thing, dtype) for key, thing in things.items()}
    if isinstance(things, Iterable) and not isinstance(things, (str, bytes)) and _has_items(things):
        items = [_map(function, thing, dtype) for thing in things]
        return tuple(items) if isinstance(things, tuple) else items
    return function(things)


def _has_items(things: Any) -> bool:
    return getattr(things, "shape", None) != ()  # an array with no axis is one number
