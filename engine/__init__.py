"""A scalar autograd engine. Read, in this order, value.py, op.py, ops/scalar.py, backprop.py."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from engine.arrays import data_of, grad_of, values
from engine.calculus import grad, jacobian, jvp
from engine.op import Op

from engine.ops import (  # isort: skip
    atan, cos, dot, erf, exp, log, log1p, logsumexp, maximum, mean, minimum, relu, sigmoid, sin,
    sqrt, sum, take, tan, tanh, where,
)  # fmt: skip
from engine.support import pickling
from engine.support.groups import group
from engine.value import Value

if TYPE_CHECKING:
    from engine.check import GradientError, gradcheck
    from engine.graph import trace
    from engine.jit import jit
    from engine.view import draw, explain, steps

pickling.install()

# The tools load on first use, so the core needs neither them nor their dependencies.
_TOOLS = {
    "gradcheck": "check",
    "GradientError": "check",
    "trace": "graph",
    "draw": "view",
    "steps": "view",
    "explain": "view",
    "jit": "jit",
}

__all__ = [
    "Value", "Op", "group", "grad", "jacobian", "jvp", "values", "data_of", "grad_of",
    "exp", "log", "log1p", "sqrt", "tanh", "sigmoid", "relu", "sin", "cos", "tan", "atan", "erf",
    "sum", "mean", "dot", "logsumexp", "maximum", "minimum", "where", "take",
    "gradcheck", "GradientError", "trace", "draw", "steps", "explain", "jit",
]  # fmt: skip


def __getattr__(name: str) -> Any:
    if name not in _TOOLS:
        raise AttributeError(f"module 'engine' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"engine.{_TOOLS[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
