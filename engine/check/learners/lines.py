"""Finds the line of someone's source to point at, by watching a tiny graph being made and swept.

A line that runs for this op and not for another is the op's own. Of those, the best is the one that
writes the wrong gradient, or else the last that ran before it was written.
"""

import linecache
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from types import FrameType, FunctionType
from typing import Any

from engine.check.learners.engine import Engine
from engine.check.learners.uses import Point
from engine.check.results.errors import Line

__tracebackhide__ = True

Place = tuple[str, int]  # a file, and the number of a line in it
LIBRARIES = sys.stdlib_module_names | {"numpy"}
ARITHMETIC = re.compile(r"[-+*/\d]")


@dataclass
class Trail:
    """Their lines that ran, in order, for one op and then for the sweep."""

    places: list[Place] = field(default_factory=list)
    writer: Place | None = None  # the line that last wrote the operand's gradient
    before_write: int | None = None  # how many lines had run by then
    before_sweep: int = 0  # and how many when the sweep began
    shares: int = 0  # how often a gradient other than 0 was written

    def own_line(self, other: "Trail", method: FunctionType) -> Place | None:
        """The line that is most to blame, of those that did not run for the `other` op."""
        shared, code = set(other.places), method.__code__
        if self.writer not in shared:
            return self.writer
        in_method = {(code.co_filename, number) for _, _, number in code.co_lines()}
        for count, place in reversed(list(enumerate(self.places[: self.before_write]))):
            # Before the sweep, a line of a helper may do no more than store the slope.
            computes = place in in_method or ARITHMETIC.search(linecache.getline(*place))
            if place not in shared and (count >= self.before_sweep or computes):
                return place
        return None


def follow(engine: Engine, graph: Callable[..., Any], point: Point, side: int) -> Trail:
    """Make a graph and sweep it, line by line, with an eye on one operand's gradient."""
    leaves, trail = [engine.leaf(x) for x in point], Trail()
    running: dict[FrameType, Place] = {}

    def state() -> tuple[Any, str]:
        """The object tells 0.0 from a new 0.0, and the text shows an array's change in place."""
        gradient = getattr(leaves[side], engine.gradient_name)
        return gradient, repr(gradient)

    held = state()

    def watch(frame: FrameType, event: str, _: Any) -> Any:
        nonlocal held
        if not is_theirs(frame):
            return None
        now = state()
        if now[0] is not held[0] or now[1] != held[1]:
            held, trail.writer, trail.before_write = now, running.get(frame), len(trail.places)
            trail.shares += bool(engine.gradient(leaves[side]))
        if event == "line":
            running[frame] = frame.f_code.co_filename, frame.f_lineno
            trail.places.append(running[frame])
        return watch

    before = sys.gettrace()  # a debugger's, perhaps
    sys.settrace(watch)
    try:
        with suppress(Exception):  # the lines up to a crash are all the more telling
            result = graph(*leaves)
            trail.before_sweep = len(trail.places)
            engine.sweep(result)
    finally:
        sys.settrace(before)
    return trail


def is_theirs(frame: FrameType) -> bool:
    """Whether this frame runs code that the learner wrote."""
    module = str(frame.f_globals.get("__name__"))
    ours = module.startswith(("engine.check.", "engine.graph."))
    return not ours and module.partition(".")[0] not in LIBRARIES


def line_at(place: Place | None) -> Line | None:
    """The line with its text."""
    return Line(*place, linecache.getline(*place).strip()) if place else None


def first_line(function: Callable[..., Any]) -> Line | None:
    """The line on which a function is defined."""
    code = getattr(function, "__code__", None)
    return line_at((code.co_filename, code.co_firstlineno)) if code else None


def crash_line(error: BaseException) -> Line | None:
    """The last of their lines in an error's traceback."""
    place, entry = None, error.__traceback__
    while entry:
        if is_theirs(entry.tb_frame):
            place = entry.tb_frame.f_code.co_filename, entry.tb_lineno
        entry = entry.tb_next
    return line_at(place)
