"""What all the checks share: running a learner's code safely, and saying how it went."""

import functools
import math
import numbers
import textwrap
import traceback
from collections.abc import Callable, Iterable
from typing import Any

from engine import Value

WIDTH = 100  # characters in a line of a verdict


class NotYet(Exception):
    """The answer is not right. The message is a hint, and it may come with a picture."""

    def __init__(self, hint: str, picture: object = None) -> None:
        super().__init__(hint)
        self.picture = picture


def check(judge: Callable[..., Any]) -> Callable[..., object]:
    """Make a check from a function that raises NotYet, or else returns a word of praise.

    The praise may be a pair of words and a picture. The check prints its verdict and returns the
    picture, which a notebook then shows.
    """

    @functools.wraps(judge)
    def run(*answer: Any) -> object:
        try:
            praise = judge(*answer)
            words, picture = praise if isinstance(praise, tuple) else (praise, None)
            verdict = f"Right! {words}"
        except NotYet as miss:
            verdict, picture = f"Not yet. {miss}", miss.picture
        except Exception as error:  # an answer of a form that nobody foresaw
            verdict, picture = f"Not yet. Trying your answer raised {describe(error)}", None
        for line in verdict.splitlines():
            print(textwrap.fill(line, WIDTH, break_on_hyphens=False))
        return picture

    return run


def call(function: Any, *arguments: Any) -> Any:
    """Run the learner's function, and turn an error in it into a hint."""
    if not callable(function):
        raise NotYet(f"The check needs your function itself, but it got {function!r:.60}.")
    try:
        return function(*arguments)
    except Exception as error:
        raise NotYet(f"{written(function, *arguments)} raised {describe(error)}") from None


def written(function: Any, *arguments: Any) -> str:
    """A call as the learner would type it, with anything long left out."""
    texts = [f"Value({x.data})" if isinstance(x, Value) else repr(x) for x in arguments]
    texts = [text if len(text) < 30 and "<" not in text else "..." for text in texts]
    return f"{getattr(function, '__name__', 'f')}({', '.join(texts)})"


def describe(error: Exception) -> str:
    """An error in a sentence or two, with the learner's own line in place of a traceback."""
    message = str(error).partition("\n")[0].rstrip(".")
    text = f"{type(error).__name__}: {message}."
    if isinstance(error, NameError):
        text += " Check the spelling, and that you have run the cells above."
    lines = [
        traceback.FrameSummary(frame.f_code.co_filename, number, "").line
        for frame, number in traceback.walk_tb(error.__traceback__)
        if frame.f_globals.get("__name__") == "__main__"
    ]
    return f"{text}\nIt happened in this line:\n    {lines[-1]}" if lines and lines[-1] else text


def given(thing: Any, what: str) -> Any:
    """Refuse an answer that has not been filled in."""
    if thing is ...:
        raise NotYet("Replace the three dots with your answer.")
    if thing is None:
        raise NotYet(f"{what} is None. If it comes from a function, is a `return` missing?")
    return thing


def as_number(thing: Any, what: str) -> float:
    if isinstance(given(thing, what), Value):
        raise NotYet(f"{what} is a Value, but it should be a plain number. Take its .data.")
    if not isinstance(thing, numbers.Real):
        raise NotYet(f"{what} should be one number, but it is {thing!r:.60}.")
    if not math.isfinite(thing):
        raise NotYet(f"{what} is {thing}, but it should be a finite number.")
    return float(thing)


def as_numbers(things: Any, what: str, count: int | None = None) -> list[float]:
    if not isinstance(given(things, what), Iterable) or isinstance(things, (str, dict, set)):
        raise NotYet(f"{what} should be a list or a tuple of numbers, but it is {things!r:.60}.")
    found = [as_number(thing, f"An item of {what}") for thing in things]
    if count is not None and len(found) != count:
        raise NotYet(f"{what} should have {count} numbers, but it has {len(found)}.")
    return found


def number_from(function: Any, *arguments: Any) -> float:
    return as_number(call(function, *arguments), written(function, *arguments))


def numbers_from(function: Any, *arguments: Any, count: int | None = None) -> list[float]:
    what = written(function, *arguments)  # before the call, which might change a list
    return as_numbers(call(function, *arguments), what, count)


def close(found: Any, right: Any, tolerance: float = 1e-9) -> bool:
    """Whether two numbers, or two lists of numbers, are equal but for rounding."""
    if isinstance(found, list):
        same_size = len(found) == len(right)
        return same_size and all(close(x, y, tolerance) for x, y in zip(found, right))
    return math.isclose(found, right, rel_tol=tolerance, abs_tol=1e-12)


def hint_for(found: Any, misses: dict[str, Any], otherwise: str, tolerance: float = 1e-9) -> str:
    """`misses` has a hint for each near miss, with the result that this miss gives."""
    return next((hint for hint, miss in misses.items() if close(found, miss, tolerance)), otherwise)


def compare(
    found: Any, right: Any, misses: dict[str, Any], otherwise: str, tolerance: float = 1e-9
) -> None:
    """Pass the right answer, and meet any other with its hint."""
    if not close(found, right, tolerance):
        raise NotYet(hint_for(found, misses, otherwise, tolerance))
