"""What another engine's node tells about the op that made it."""

import re
from contextlib import redirect_stdout
from enum import Enum
from functools import cached_property
from numbers import Real
from types import BuiltinFunctionType, CodeType, FunctionType
from typing import Any, NamedTuple

from engine.graph.foreign.layout import (
    COLLECTIONS,
    Layout,
    Links,
    attributes,
    closed_over,
    functions,
    is_instance,
)
from engine.graph.foreign.sweeps import home_of, preserved
from engine.graph.foreign.vocabulary import exponent_in
from engine.graph.foreign.watch import sighting_of

LABEL_NAMES = ("label", "name", "_label", "_name")
# An attribute that names the op has one of these in its own name.
_OP_ATTRIBUTE = re.compile("op|fn|func|creator|kind|type|tag|ctx|context|history", re.IGNORECASE)


class Method(NamedTuple):
    """The function that made a node, and what it was given, as far as that is known."""

    name: str
    function: FunctionType | None
    arguments: list[Any] | None


class Clues:
    """The clues that one node gives."""

    def __init__(self, value: Any, layout: Layout) -> None:
        self.value, self.layout = value, layout
        self.links = layout.read_links(value)
        self.values = [x for x in self.links.operands if not isinstance(x, Real)]
        self._definer = self._method_of_closures()
        # It is an easy slip to leave an operand out of the list. The closure still has it.
        arguments = self._definer.arguments if self._definer else None
        used = [x for x in arguments or () if not isinstance(x, Real)]
        if set(map(id, used)) > set(map(id, self.values)):
            self.links, self.values = Links(used, True), used

    @cached_property
    def method(self) -> Method | None:
        """The method that a trace saw, or else the one that defined the node's closures."""
        sighting = sighting_of(self.value)
        by_id = {id(x): x for x in self.values}
        for code, seen in sighting.calls if sighting else ():
            arguments = self._as_arguments([by_id.get(key, number) for key, number in seen])
            if arguments and (function := self.function_named(code.co_name, code)):
                return Method(code.co_name, function, arguments)
        return self._definer

    @cached_property
    def names(self) -> list[str]:
        """All that the op may be called, the surest first."""
        found = [self.method.name] if self.method else []
        return [*found, *self.own_names, type(self.value).__name__]

    @cached_property
    def own_names(self) -> list[str]:
        """What the node itself calls its op, as in `_op = "*"` or `grad_fn = Mul()`."""
        return [name for record in self._records for name in _names_of(record) if name]

    @cached_property
    def literals(self) -> list[float]:
        """The plain numbers that the node keeps, one of which may be an exponent or a factor."""
        found = [exponent_in(name) for name in self.own_names]
        holders = [self.value, *(x for x in self._records if is_instance(x))]
        own = (self.layout.number, self.layout.gradient)
        kept = [x for h in holders for k, x in attributes(h).items() if k.lstrip("_") not in own]
        return [float(x) for x in (*found, *kept) if type(x) is not bool and isinstance(x, Real)]

    @cached_property
    def claimed(self) -> dict[int, float] | None:
        """The slope by each operand, by its id, that the engine itself would use."""
        if self.links.slopes is not None:
            slopes = dict.fromkeys(map(id, self.values), 0.0)
            for operand, slope in zip(self.links.operands, self.links.slopes):
                if id(operand) in slopes:
                    slopes[id(operand)] += slope
            return slopes
        rules = [f for f in functions(self.value) if f.__code__.co_argcount == 0]
        if len(rules) != 1:
            return None
        with preserved([self.value, *self.values]), redirect_stdout(None):
            for operand in self.values:
                self.layout.set_held(operand, 0.0)
            self.layout.set_held(self.value, 1.0)
            try:
                rules[0]()
                return {id(operand): self.layout.held(operand) for operand in self.values}
            except Exception:  # a rule that is not finished
                return None

    def can_be_arguments(self, arguments: list[Any]) -> bool:
        """A function that is handed the result is no op, but a helper that wraps it in a Value."""
        out = self.layout.data(self.value)
        return not any(isinstance(x, Real) and x == out for x in arguments)

    def function_named(self, name: str, code: CodeType | None = None) -> FunctionType | None:
        """The engine's method of this name, or the function of this name beside its class."""
        kind = type(self.values[0] if self.values else self.value)
        for function in (getattr(kind, name, None), home_of(kind).get(name)):
            if type(function) is FunctionType and code in (None, function.__code__):
                return function
        return None

    @cached_property
    def _records(self) -> list[Any]:
        named = attributes(self.value).items()
        found = [x for name, x in named if _OP_ATTRIBUTE.search(name)]
        return [x for x in found if not isinstance(x, COLLECTIONS) and not self.layout.fits(x)]

    def _method_of_closures(self) -> Method | None:
        """A closure's full name, such as `Value.tanh.<locals>._backward`, gives its method away."""
        closures = functions(self.value)
        for closure in closures:
            outer, is_nested, _ = closure.__qualname__.rpartition(".<locals>.")
            name = outer.rpartition(".")[2]
            if not is_nested or name == "__init__":
                continue
            cells = {key: x for f in closures for key, x in closed_over(f).items()}
            function = self.function_named(name) or closure.__globals__.get(name)
            if type(function) is not FunctionType:
                return Method(name, None, None)
            parameters = function.__code__.co_varnames[: function.__code__.co_argcount]
            given = list(map(cells.get, parameters))
            if any(x is self.value for x in given):  # a slip has put a result's rule on its operand
                return None
            return Method(name, function, self._as_arguments(given))
        return None

    def _as_arguments(self, given: list[Any]) -> list[Any] | None:
        """The Values and numbers among a method's arguments, if all the operands are there."""
        arguments = [x for x in given if isinstance(x, Real) or self.layout.fits(x)]
        has_all = set(map(id, arguments)) >= set(map(id, self.values))
        return arguments if has_all and self.can_be_arguments(arguments) else None


def label_of(value: Any) -> str | None:
    """The name that the user gave to a Value."""
    labels = (getattr(value, name, None) for name in LABEL_NAMES)
    return next((label for label in labels if isinstance(label, str) and label), None)


def _names_of(record: Any) -> list[str]:
    """The names in a string, a member of an Enum, a class, a function, or an op's object."""
    if isinstance(record, Enum):
        return [record.name]
    if isinstance(record, str):
        return [record]
    if isinstance(record, (type, FunctionType, BuiltinFunctionType)):
        return [record.__name__] if record.__name__ != "<lambda>" else []
    if record is None or isinstance(record, Real):
        return []
    inner = [x for x in attributes(record).values() if isinstance(x, (str, type))]
    return [*(name for x in inner for name in _names_of(x)), type(record).__name__]
