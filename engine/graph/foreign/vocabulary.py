"""What people call their ops and methods, and the op of ours that each name stands for."""

import re
from functools import lru_cache

from engine.op import Op
from engine.ops import OPS

# Any other op of ours is found under its own name.
SYNONYMS = {
    "+": "add plus addition",
    "-": "sub subtract minus subtraction −",
    "*": "mul mult multiply times multiplication × ·",
    "/": "div truediv divide division ÷",
    "**": "pow power ^",
    "neg": "negate negative negation",
    "abs": "absolute fabs",
    "exp": "exponential",
    "log": "ln logarithm",
    "sigmoid": "logistic sig sigm expit σ",
    "atan": "arctan",
    "maximum": "max",
    "minimum": "min",
}
_OUR_NAME = {word: name for name, words in SYNONYMS.items() for word in words.split()}

# Words around a name that say nothing about the op, as in MulBackward and _grad_of_mul.
_FILLER = re.compile(r"backward\d*|forward|grad|function|node|value|^op|op$|fn$|_of_|[\s_]")
_POWER_OF = re.compile(r"(?:\*\*|\^|pow(?:er)?)[ _(]*(-?\d*\.?\d+(?:e[-+]?\d+)?)\)?")


@lru_cache(maxsize=1024)
def op_named(name: str) -> Op | None:
    """Our op for a name such as "*", "__rmul__", "ReLU", "MulBackward" or "**2"."""
    if exponent_in(name) is not None:
        return OPS["**"]
    word = _FILLER.sub("", name.lower())
    if name.startswith(("__r", "__i")) and word[1:] in _OUR_NAME:  # reflected, or in place
        word = word[1:]
    return None if word == "detach" else OPS.get(_OUR_NAME.get(word, word))


def exponent_in(name: str) -> float | None:
    """The 2 of "**2"."""
    match = _POWER_OF.fullmatch(name.lower())
    return float(match[1]) if match else None
