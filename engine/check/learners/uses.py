"""One way to call one op, such as `2 - a`, and which of those a function makes."""

import inspect
import operator
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from numbers import Real
from types import FrameType, FunctionType
from typing import Any

from engine.check.learners.engine import Engine
from engine.graph.foreign import Unreadable, op_named
from engine.op import Op

__tracebackhide__ = True

Point = tuple[float, ...]
VALUE = object()  # marks an argument that is a Value
LETTERS = "abcdefgh"  # the names of those arguments. An op of more Values is not tried alone

FORMS = (
    6  # how many calls of one op that differ in their plain numbers are kept, such as a**2, a**3
)
POINTS = 3  # how many points are kept for each pattern of signs
LISTS, SHORT = (list, tuple), 2  # an op on lists, such as a dot product, is tried on two items


@dataclass(frozen=True)
class Use:
    """`function(*arguments)`, with a Value in each place that holds VALUE."""

    name: str  # the op, by our name if we have it
    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    method: FunctionType = field(compare=False)  # their code for it
    spelling: str = field(default="", compare=False)  # their name for it; a method's has a dot
    seen: list[Point] = field(default_factory=list, compare=False)  # numbers that f gave it

    def __hash__(self) -> int:  # a plain argument need not have a hash
        return hash((self.function, len(self.arguments)))

    def __call__(self, *values: Any) -> Any:
        return self.function(*self.filled(values))

    def filled(self, values: Sequence[Any]) -> list[Any]:
        """The arguments, with these in the places of the Values."""
        remaining = iter(values)
        return _mapped(lambda x: next(remaining) if x is VALUE else x, self.arguments)

    @property
    def arity(self) -> int:
        """How many Values it takes."""
        return sum(x is VALUE for x in _flat(self.arguments))

    @property
    def op(self) -> Op | None:
        """Our op of this name, unless their function takes a setting that ours lacks."""
        plain = self.is_operator or self.name == "**" or all(x is VALUE for x in self.arguments)
        return op_named(self.name) if plain else None

    @property
    def is_operator(self) -> bool:
        """Whether Python calls the method for us, as for `a + b` and `abs(a)`."""
        return self.function is not self.method

    def write(self, names: Sequence[str] = LETTERS) -> str:
        """The call as it would be typed, with these names for the Values."""
        letters = iter(names)
        texts = _mapped(lambda x: next(letters) if x is VALUE else _written(x), self.arguments)
        first, *rest = [x if isinstance(x, str) else f"[{', '.join(x)}]" for x in texts]
        if self.is_operator and rest:
            return f"{first} {self.name} {rest[0]}"
        if self.is_operator:
            return f"-{first}" if self.function is operator.neg else f"{self.name}({first})"
        if self.spelling.startswith("."):
            return f"{first}{self.spelling}({', '.join(rest)})"
        return f"{self.spelling}({', '.join([first, *rest])})"


def _mapped(function: Callable[[Any], Any], arguments: Sequence[Any]) -> list[Any]:
    """The function of each argument, and of each item of an argument that is a list."""
    return [type(x)(map(function, x)) if type(x) in LISTS else function(x) for x in arguments]


def _flat(arguments: Sequence[Any]) -> list[Any]:
    return [item for x in arguments for item in (x if type(x) in LISTS else [x])]


def _written(argument: Any) -> str:
    """A plain argument, in short."""
    if isinstance(argument, Real):
        return f"{float(argument):.6g}"
    return "..." if callable(argument) else repr(argument)


def use_of(engine: Engine, name: str, method: FunctionType, arguments: Sequence[Any]) -> Use:
    """The use for a call of their function `name`. A reflected method has its operands swapped."""
    op = engine.op_name(name) or name
    if not name.startswith("__"):
        dot = "." if engine.methods.get(name) is method else ""
        return Use(op, method, tuple(arguments), method, dot + name)
    if hasattr(operator, name):
        function = getattr(operator, name)
        return Use(
            op, function, tuple(arguments[: 1 + (name not in ("__neg__", "__abs__"))]), method
        )
    return Use(op, getattr(operator, name.replace("__r", "__")), (arguments[1], VALUE), method)


@dataclass
class _Call:
    """A call that may turn out to be an op, and the ops that were called inside it."""

    name: str
    method: FunctionType
    arguments: list[Any]
    inside: list[Use] = field(default_factory=list)


def uses_in(engine: Engine, run: Callable[[], Any]) -> list[Use]:
    """The ops that `run()` calls, each after those that it is built from.

    We watch the calls and do not read the graph, as only a call shows whether `a - b` is an op of
    its own, and gives us a function with which to try an op that we have never heard of.
    """
    calls: list[_Call] = []
    found: list[Use] = []
    kept: dict[object, list[Use]] = {}

    def watch(frame: FrameType, event: str, result: Any) -> Any:
        if event == "call":
            if not (function := engine.function_running_in(frame)):
                return None
            calls.append(_Call(*function, _arguments(frame)))
            frame.f_trace_lines = False
        elif event == "return":
            call = calls.pop()
            uses = call.inside
            if _is_op(engine, call, result):
                # An op that we do not know, called inside another, is only its helper.
                uses = [use for use in uses if op_named(use.name)] + [note(call)]
            outer = calls[-1].inside if calls else found
            outer += [use for use in uses if not any(use is other for other in outer)]
        return watch

    def note(call: _Call) -> Use:
        arguments = [x[:SHORT] if type(x) in LISTS else x for x in call.arguments]
        marked = _mapped(lambda x: VALUE if engine.owns(x) else x, arguments)
        use = use_of(engine, call.name, call.method, marked)
        forms = kept.setdefault((use.function, *(x is VALUE for x in _flat(use.arguments))), [])
        if use not in forms:
            if len(forms) == FORMS:
                return forms[0]
            forms.append(use)
        use = forms[forms.index(use)]
        point = tuple(engine.number(x) for x in _flat(arguments) if engine.owns(x))
        if sum(_signs(other) == _signs(point) for other in use.seen) < POINTS:
            use.seen.append(point)
        return use

    before = sys.gettrace()  # a debugger's, perhaps
    sys.settrace(watch)
    try:
        run()
    finally:
        sys.settrace(before)
    return found


def _signs(point: Point) -> list[tuple[bool, bool]]:
    """Kinks lie at 0 and at ties, so points are told apart by how they compare with those."""
    return [(x < other, x > other) for x in point for other in (0.0, point[0])]


def _arguments(frame: FrameType) -> list[Any]:
    """The positional arguments of a call that has just begun."""
    code, variables = frame.f_code, frame.f_locals
    arguments = [variables.get(name) for name in code.co_varnames[: code.co_argcount]]
    if code.co_flags & inspect.CO_VARARGS:
        arguments += variables.get(code.co_varnames[code.co_argcount + code.co_kwonlyargcount], ())
    return arguments


def _is_op(engine: Engine, call: _Call, result: Any) -> bool:
    """Whether the call made a new Value from Values, in a way that we can repeat."""
    if not engine.owns(result):
        return False
    values = [x for x in _flat(call.arguments) if engine.owns(x)]
    plain = [x for x in _flat(call.arguments) if not engine.owns(x)]
    if any(result is x for x in values):
        return False
    shortened = _flat([x[:SHORT] if type(x) in LISTS else x for x in call.arguments])
    if not 0 < sum(map(engine.owns, shortened)) <= len(LETTERS):
        return False
    if not all(isinstance(x, (Real, str, type(None))) or callable(x) for x in plain):
        return False
    try:
        *_, number = map(engine.number, [*values, result])
    except Unreadable:  # f may hold more than one real number in a Value on its way
        return False
    is_method = engine.methods.get(call.name) is call.method
    if is_method and engine.op_name(call.name):
        return True
    if call.name.startswith("_") or number in plain:
        return False  # a helper, which may have been handed the finished number
    return is_method or not call.inside  # a function made of other ops is just a part of f
