"""A scalar autograd engine. Read it in this order: op.py, ops.py, value.py, backprop.py."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from engine.backprop import grad
from engine.op import Op
from engine.ops import (
    cos,
    dot,
    exp,
    log,
    logsumexp,
    maximum,
    mean,
    minimum,
    relu,
    sigmoid,
    sin,
    sqrt,
    sum,
    take,
    tanh,
    where,
)
from engine.value import Value, group

if TYPE_CHECKING:
    from engine.check import GradientError, gradcheck
    from engine.jit import jit
    from engine.view import draw, explain, steps

# The tools load on first use, so the core needs neither them nor their dependencies.
_TOOLS = {
    "gradcheck": "check",
    "GradientError": "check",
    "draw": "view",
    "steps": "view",
    "explain": "view",
    "jit": "jit",
}

__all__ = [
    "Value", "Op", "grad", "group", "exp", "log", "sqrt", "tanh", "sigmoid", "relu", "sin",
    "cos", "sum", "mean", "dot", "logsumexp", "maximum", "minimum", "where", "take",
    "gradcheck", "GradientError", "draw", "steps", "explain", "jit",
]  # fmt: skip


def __getattr__(name: str) -> Any:
    if name not in _TOOLS:
        raise AttributeError(f"module 'engine' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"engine.{_TOOLS[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
