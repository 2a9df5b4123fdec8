"""What a trace leaves on the nodes, and how that becomes a place in the source text.

None of these records refers to a Value or to a frame, so they keep nothing else alive.
"""

from __future__ import annotations

import dis
import linecache
from collections import Counter
from functools import cached_property
from inspect import CO_OPTIMIZED, CO_VARARGS, CO_VARKEYWORDS
from types import CodeType
from typing import Any, TypeAlias

from engine.graph.model import Listing, Source
from engine.graph.outlines import CALL_METHODS, Outline, Variable, counts_as_name

COMPREHENSIONS = ("<listcomp>", "<setcomp>", "<dictcomp>", "<genexpr>")
INSTRUCTION_BYTES = 2


class Script:
    """A function or a cell that ran under a trace: its code, its text, and its assignments."""

    def __init__(self, code: CodeType, module_globals: dict[str, Any]) -> None:
        self.code = code
        # The text is fetched now, as the file may have been edited by the time that it is drawn.
        linecache.checkcache(code.co_filename)
        self.lines = linecache.getlines(code.co_filename, module_globals)
        self.is_function = bool(code.co_flags & CO_OPTIMIZED)
        self.is_comprehension = code.co_name in COMPREHENSIONS
        if self.is_function and not self.is_comprehension and _has_moved(code, self.lines):
            self.lines = []
        self.may_be_wrapper = bool(code.co_flags & CO_VARARGS and code.co_freevars)
        # A comprehension counts as part of its function, and `*args, **kwargs` name nothing.
        passes_all_on = self.may_be_wrapper and code.co_flags & CO_VARKEYWORDS
        self.has_names = not (self.is_comprehension or passes_all_on)
        arguments = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
        self._reassignments = _reassignments(code, arguments)
        self.reassigned = list(dict.fromkeys(name for _, name in self._reassignments))
        self._between: dict[tuple[int, int], list[str]] = {}

    def reassigned_between(self, start: int, stop: int) -> list[str]:
        """The variables that may have got a new value on the way from one offset to another."""
        if (start, stop) not in self._between:
            self._between[start, stop] = [
                name
                for offset, name in self._reassignments
                # If `stop` comes first, a loop has gone round.
                if (start < offset < stop if start < stop else not stop < offset < start)
            ]
        return self._between[start, stop]

    @cached_property
    def positions(self) -> list[tuple[Any, Any, Any, Any]]:
        """For each instruction: its first and last line, and its first and last column in bytes."""
        return list(self.code.co_positions())


class Activation:
    """One run of a function, or of the code that holds the `with trace():` itself."""

    __slots__ = ("script", "site", "parent", "variables")

    def __init__(self, script: Script, site: Place | None) -> None:
        self.script = script
        self.site = site  # where it was called from. The outermost has None
        self.parent = site[0] if site else None
        self.variables: list[Variable] = []  # a variable that was assigned again appears again

    @property
    def name(self) -> str:
        """The function's name."""
        return self.script.code.co_name.strip("<>") if self.script.is_function else "traced"

    @property
    def module(self) -> Outline | None:
        """The module that is this method's `self`, if it has one."""
        code = self.script.code
        for name, item in self.variables if code.co_argcount else ():
            is_method = name == code.co_varnames[0] == "self"
            if is_method and isinstance(item, Outline) and item.is_module:
                return item
        return None

    @property
    def title(self) -> str:
        """The function's name, or for the call of an object, the name of its class."""
        owner = self.script.code.co_qualname.rpartition(".")[0].rpartition(".")[2]
        return owner if self.name in CALL_METHODS and owner.isidentifier() else self.name


# Where a node was made. The script is the activation's own, or that of a comprehension in it, and
# the number is the offset of the instruction that was running.
Place: TypeAlias = tuple[Activation, Script, int]


class Sources:
    """Turns places into sources. Those of one function share one listing."""

    def __init__(self) -> None:
        self._sources: dict[tuple[Script, Script, int], Source] = {}
        self._listings: dict[tuple[int, int, int], Listing] = {}

    def at(self, place: Place) -> Source:
        """The expression that was being computed at this place."""
        activation, script, offset = place
        key = activation.script, script, offset
        if key not in self._sources:
            line, end_line, column, end_column = script.positions[offset // INSTRUCTION_BYTES]
            line = line or script.code.co_firstlineno
            end_line = end_line or line
            self._sources[key] = Source(
                self._listing(activation, line, end_line),
                line,
                _characters(script.lines, line, column or 0),
                end_line,
                _characters(script.lines, end_line, end_column),
            )
        return self._sources[key]

    def _listing(self, activation: Activation, line: int, end_line: int) -> Listing:
        script = activation.script
        if script.is_function:
            first = script.code.co_firstlineno
            last = max(end or first for _, end, _, _ in script.positions)
        else:  # only the statement, since the rest of a file has no business in a saved page
            first, last = _statement_around(script.lines, line, end_line)
        key = id(script.lines), first, last
        if key not in self._listings:
            text = tuple(line.rstrip("\r\n") for line in script.lines[first - 1 : last])
            self._listings[key] = Listing(script.code.co_filename, activation.name, first, text)
        return self._listings[key]


def _has_moved(code: CodeType, lines: list[str]) -> bool:
    """Whether a function no longer starts where it did, as its file was edited after the import."""
    first = "".join(lines[code.co_firstlineno - 1 : code.co_firstlineno])
    return code.co_name.strip("<>") not in first and not first.lstrip().startswith("@")


def _reassignments(code: CodeType, arguments: tuple[str, ...]) -> list[tuple[int, str]]:
    """The assignments to variables that can have several values in one run, with their offsets.

    The variable of a `for` is left out, as the collection that it walks has the better names.
    """
    stores: list[tuple[int, str]] = []
    loops: list[range] = []
    after_for = False
    for instruction in dis.get_instructions(code):
        action, argument = instruction.opname, instruction.argval
        if action.startswith(("STORE_FAST", "STORE_NAME", "STORE_DEREF")):
            # Since Python 3.13, one instruction may store two variables, or store one and load one.
            names = argument[: action.count("STORE")] if type(argument) is tuple else [argument]
            stores += [(instruction.offset, name) for name in names if not after_for]
            after_for = after_for and "LOAD" not in action
        elif not action.startswith(("UNPACK", "EXTENDED_ARG")):
            after_for = action == "FOR_ITER"
        if "JUMP_BACKWARD" in action:
            loops.append(range(argument, instruction.offset))
    times = Counter([*arguments, *(name for _, name in stores)])
    return [
        (offset, name)
        for offset, name in stores
        if counts_as_name(name) and (times[name] > 1 or any(offset in loop for loop in loops))
    ]


def _statement_around(lines: list[str], first: int, last: int) -> tuple[int, int]:
    """Widen a range of lines to the unindented line above it, and the indented ones below."""

    def goes_on(line: str) -> bool:
        return line[:1] in " \t\r\n#)]}"

    if last > len(lines):
        return first, last
    while first > 1 and goes_on(lines[first - 1]):
        first -= 1
    for number in range(last, len(lines)):
        if not goes_on(lines[number]):
            break
        if lines[number].strip() and not lines[number].startswith("#"):
            last = number + 1
    return first, last


def _characters(lines: list[str], line: int, size: int | None) -> int:
    """How many characters the first `size` bytes of a line hold. None is the whole line."""
    text = lines[line - 1].rstrip("\r\n") if line <= len(lines) else ""
    return len(text.encode()[:size].decode(errors="ignore"))
