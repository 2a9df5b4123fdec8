"""How a row of data reaches a user's function. `nn.fit` and `jit` must agree on it."""

from typing import Any

_WIDEST = {"f": "float64", "i": "int64", "u": "int64", "b": "int64"}


def as_column(column: Any) -> Any:
    """Something to index by position, which a pandas object is not."""
    return column.to_numpy() if hasattr(column, "to_numpy") else column


def as_argument(item: Any) -> Any:
    """NumPy's scalars as Python's, and its arrays at 64 bits, so that nothing rounds or wraps."""
    if getattr(item, "shape", None) == ():
        return item.item()
    kind = getattr(getattr(item, "dtype", None), "kind", None)
    return item.astype(_WIDEST[kind], copy=False) if kind in _WIDEST else item
