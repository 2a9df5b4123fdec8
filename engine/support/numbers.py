"""What counts as a number, and how an op treats an array of them."""

from collections.abc import Sequence
from numbers import Real
from typing import Any


def as_number(thing: Any) -> float:
    """Convert a Python or NumPy real to float64, and refuse everything else."""
    if type(thing) is not float:
        if getattr(thing, "shape", None) == ():
            thing = thing.item()
        if not isinstance(thing, (int, float, Real)):
            hint = ". Use the Value as it is, or take its .data" * hasattr(thing, "backward")
            raise TypeError(f"expected a real number, got {thing!r:.60}{hint}")
        thing = float(thing)
    if thing != thing:
        raise ValueError("expected a real number, got NaN: is a value missing from the data?")
    return thing  # type: ignore[no-any-return]


def is_array(thing: Any) -> bool:
    """Whether this is an array with at least one axis, found out without importing NumPy."""
    return getattr(thing, "ndim", 0) > 0


def convert_and_call(op: Any, operands: Sequence[Any]) -> Any:
    """Call `op` with its plain numbers as floats, or on each element if an operand is an array."""
    for operand in operands:
        if hasattr(operand, "record"):  # a Value or a stand-in, which converts the others itself
            return operand.record(op, operands)
    if any(map(is_array, operands)):
        return map_over_arrays(op, operands)
    return op.evaluate([as_number(operand) for operand in operands])


def map_over_arrays(op: Any, operands: Sequence[Any]) -> Any:
    """Apply `op` to each element. The array holds Values if any went in, and floats if not."""
    import numpy as np  # whoever made the array has loaded it already

    if not op.is_elementwise:  # it would silently pick an axis
        raise TypeError(
            f"{op.name} takes a flat list of Values or real numbers, but got an array inside it. "
            "Apply it to each row, or flatten the array with .ravel()"
        )
    arrays = np.broadcast_arrays(*[np.asarray(operand, object) for operand in operands])
    results = [op(*elements) for elements in zip(*[array.flat for array in arrays])]
    kind = float if all(type(result) is float for result in results) else object
    return np.fromiter(results, kind, len(results)).reshape(arrays[0].shape)
