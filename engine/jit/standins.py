"""What all of the compiler's stand-ins have in common, and how they refuse."""

import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NoReturn

from engine.op import Real
from engine.support.numbers import is_array
from engine.support.standin import StandIn

OUR_PACKAGES = ("engine", "nn", "numpy")  # a refusal quotes the first line outside these


class JitError(TypeError):
    """The function does something that compiled code would not repeat."""


_refusals: ContextVar[list[JitError]] = ContextVar("refusals")


def refuse(problem: str) -> NoReturn:
    """Raise a JitError that quotes the user's line."""
    frame: Any = sys._getframe()
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] in OUR_PACKAGES:
        frame = frame.f_back
    [line] = traceback.extract_stack(frame, limit=1)
    error = JitError(f"jit: {problem}\n  {line.filename}, line {line.lineno}: {line.line}")
    _refusals.get([]).append(error)
    raise error


def refuse_function(function: object, problem: str) -> NoReturn:
    """Raise a JitError for which no one line is to blame."""
    code = getattr(function, "__code__", None)
    place = f"\n  {code.co_filename}, line {code.co_firstlineno}" if code else ""
    raise JitError(f"jit: {problem}{place}")


def refusal(problem: str) -> Callable[..., Any]:
    """A method that always refuses."""
    return lambda *arguments, **options: refuse(problem)


@contextmanager
def refusals_stand() -> Iterator[None]:
    """Raise a refusal even if the function caught it, or NumPy put its own error in its place."""
    refusals: list[JitError] = []
    token = _refusals.set(refusals)
    try:
        yield
    except Exception:
        if not refusals:
            raise
    finally:
        _refusals.reset(token)
    if refusals:
        raise refusals[0]


def _comparison(sign: str, reflected: bool = False) -> Callable[[Any, Real], Real]:
    def method(self: Any, other: Real) -> Real:
        if is_array(other) or other is None or type(other) is str:
            return NotImplemented
        return self.record(sign, (other, self) if reflected else (self, other))

    return method


class Unknown(StandIn):
    """A number that only the machine code will know. A comparison is recorded under its sign."""

    __slots__ = ()

    __lt__, __gt__ = _comparison("<"), _comparison("<", reflected=True)
    __le__, __ge__ = _comparison("<="), _comparison("<=", reflected=True)
    __eq__, __ne__ = _comparison("=="), _comparison("!=")

    __float__ = refusal(
        "this needs a float, but the number changes from row to row or step to step. "
        "Use the engine's functions, such as engine.exp(x) for math.exp(x)"
    )
    __index__ = __int__ = refusal(
        "this needs an int, but the number changes from row to row or step to step. "
        "Write engine.take(sequence, index) for sequence[index]"
    )
    __floordiv__ = __rfloordiv__ = __mod__ = __rmod__ = __round__ = __floor__ = __ceil__ = refusal(
        "rounding, // and % do not compile. Work the number out first, as a column of the data"
    )
    __invert__ = refusal("~ does not compile. Write the opposite comparison")

    def __format__(self, spec: str) -> str:
        return repr(self)

    def __repr__(self) -> str:
        return "<a number that jit will compute>"


class Unreadable(Unknown):
    """Takes the place of what changes at each step, but is not known to the machine code."""

    refuse = record = pick = __bool__ = __iter__ = __len__ = __getitem__ = __format__ = refusal(
        "a .grad cannot be read inside the function, nor the optimiser's .steps or .state"
    )


UNREADABLE = Unreadable()
