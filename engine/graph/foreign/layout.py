"""Where another engine's Value keeps its number, its gradient and its operands."""

import inspect
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from copy import copy
from dataclasses import dataclass
from functools import lru_cache, partial
from numbers import Real
from types import FunctionType, MemberDescriptorType, ModuleType
from typing import Any, NamedTuple

from engine.value import Value


def _spellings(*names: str) -> tuple[str, ...]:
    return (*names, *(f"_{name}" for name in names))


# The usual names, commonest first. Each may also start with an underscore.
NUMBER_NAMES = _spellings("data", "value", "val", "v", "number", "scalar", "primal", "x")
GRADIENT_NAMES = _spellings(
    "grad", "gradient", "derivative", "deriv", "adjoint", "adj", "grad_value", "dx", "g", "d"
)
OPERAND_NAMES = _spellings(
    "prev", "operands", "inputs", "parents", "args", "deps", "dependencies", "depends_on",
    "sources", "previous", "predecessors", "creators", "children",
)  # fmt: skip
USER_NAMES = _spellings("users", "consumers", "next", "outputs", "successors", "dependents")
SLOPE_WORDS = ("grad", "slope", "deriv", "partial", "local", "weight")

COLLECTIONS = (list, tuple, set, frozenset, deque, dict)
DEEPEST = 3  # operands may lie this far inside an attribute, as in `history.inputs[0]`


class Unreadable(TypeError):
    """A piece that is needed to read another engine's graph is missing."""


class Links(NamedTuple):
    """What a node says about its operands."""

    operands: list[Any]  # Values, and any plain numbers that are listed among them
    ordered: bool  # False for a set or a dict, which drops repeats and may lose the order
    slopes: list[float] | None = None  # the local slopes, if the engine stores them as numbers


@dataclass(frozen=True)
class Layout:
    """The names of the attributes that an engine uses."""

    number: str
    gradient: str
    links: str | None  # None if the operands have none of the usual names

    def data(self, value: Any) -> float:
        """The number of a Value."""
        return self._real(value, self.number, getattr(value, self.number))

    def held(self, value: Any) -> float:
        """The gradient that a Value holds, with 0 for None."""
        gradient = getattr(value, self.gradient, None)
        if self.fits(gradient):  # an engine with higher derivatives keeps a Value there
            gradient = getattr(gradient, self.number)
        return 0.0 if gradient is None else self._real(value, self.gradient, gradient)

    def set_data(self, value: Any, number: Any) -> None:
        """Give a Value another number."""
        setattr(value, _writable(value, self.number), number)

    def set_held(self, value: Any, gradient: Any) -> None:
        """Give a Value another gradient."""
        setattr(value, _writable(value, self.gradient), gradient)

    def fits(self, thing: Any) -> bool:
        """Whether this is a Value of the engine."""
        return hasattr(thing, self.gradient) and hasattr(thing, self.number) and is_instance(thing)

    def operands(self, value: Any) -> list[Any]:
        """The Values that this one was computed from, as far as they can be found."""
        return [x for x in self.read_links(value).operands if not isinstance(x, Real)]

    def read_links(self, value: Any) -> Links:
        """Look under the usual name, or else in every attribute, or else in closures."""
        if self.links is not None and hasattr(value, self.links):
            found = self._inside(getattr(value, self.links), value, DEEPEST)
        else:
            found = self._among(attributes(value), value, DEEPEST)
            if not found.operands:
                cells = [x for f in functions(value) for x in closed_over(f).values()]
                found = Links(
                    [x for x in distinct(cells) if x is not value and self.fits(x)], False
                )
        if found.operands and found.ordered and found.slopes is None:
            return found._replace(slopes=_slopes_beside(value, len(found.operands)))
        return found

    def _among(self, named: dict[str, Any], value: Any, depth: int) -> Links:
        """The operands in an object's attributes, such as `left` and `right`."""
        usual = [name for name in OPERAND_NAMES if name in named]
        names = usual[:1] or [n for n in named if n not in (self.gradient, *USER_NAMES)]
        parts = [self._inside(named[name], value, depth) for name in names]
        parts = [part for part in parts if part.operands]
        if len(parts) == 1:
            return parts[0]
        return Links([x for part in parts for x in part.operands], all(p.ordered for p in parts))

    def _inside(self, thing: Any, value: Any, depth: int) -> Links:
        """The operands in a Value, a collection, or an object that records the op."""
        if self.fits(thing):
            return Links([] if thing is value else [thing], True)
        if depth == 0 or not is_instance(thing) or isinstance(thing, (str, Real)):
            return Links([], True)
        if not isinstance(thing, COLLECTIONS):
            return self._among(attributes(thing), value, depth - 1)
        items = list(thing.items() if isinstance(thing, dict) else thing)
        ordered = not isinstance(thing, (set, frozenset, dict))
        if any(item is value for item in items):  # a list of all nodes, such as a kept order
            return Links([], True)
        if any(map(self.fits, items)):
            items = list(map(_unwrapped, items))
            return Links([x for x in items if self.fits(x) or isinstance(x, Real)], ordered)
        # Each item may pair an operand with its slope, or with a function that gives its share.
        pairs = [self._inside(item, value, depth - 1).operands for item in items]
        operands = [x for pair in pairs for x in pair if not isinstance(x, Real)]
        slopes = [float(x) for pair in pairs for x in pair if isinstance(x, Real)]
        return Links(operands, ordered, slopes if slopes and len(slopes) == len(operands) else None)

    @staticmethod
    def _real(value: Any, name: str, number: Any) -> float:
        if type(number) is not float and not isinstance(number := _unwrapped(number), Real):
            if isinstance(number, Value):
                raise Unreadable(
                    f"two engines are mixed: the .{name} of your {type(value).__name__} is an "
                    "engine.Value. Plain numbers in a point become those, unless it has a Value "
                    f"of yours, so write one of them as {type(value).__name__}(2.0)"
                )
            raise Unreadable(
                f"the .{name} of a {type(value).__name__} must be one real number, as only scalar "
                f"engines can be read, but it is {number!r:.60}"
            )
        return float(number)


def is_value(thing: Any) -> bool:
    """Whether this is a Value of any engine: an object with a number and a gradient."""
    if not is_instance(thing) or isinstance(thing, (Real, str, *COLLECTIONS)):
        return False
    return bool(_present(thing, GRADIENT_NAMES) and _present(thing, NUMBER_NAMES))


def layout_of(value: Any) -> Layout:
    """Find the attributes by their usual names. The operands need not be readable."""
    numbers, gradients = _present(value, NUMBER_NAMES), _present(value, GRADIENT_NAMES)
    kind = type(value).__name__
    if not numbers:
        raise Unreadable(
            f"cannot find the number in this {kind}, which has {listed_attributes(value)}. "
            "Keep it in `.data`, or add a property of that name"
        )
    if not gradients:
        raise Unreadable(
            f"cannot find the gradient in this {kind}, which has {listed_attributes(value)}. "
            "Set `self.grad = 0.0` in __init__, or add a property of that name"
        )
    links = [
        n for n in _present(value, OPERAND_NAMES) if isinstance(getattr(value, n), COLLECTIONS)
    ]
    links.sort(key=lambda name: not getattr(value, name))  # one that holds something comes first
    return Layout(numbers[0], gradients[0], links[0] if links else None)


def leaf_maker(example: Any) -> Callable[[float], Any]:
    """What makes a new leaf like this one from a number."""
    kind: Any = type(example)
    options = {}
    # A constructor may also insist on a name, or take a switch such as requires_grad.
    for option in list(inspect.signature(kind.__init__).parameters.values())[2:]:
        like = getattr(example, option.name, None)
        is_required = option.default is option.empty and option.kind == option.POSITIONAL_OR_KEYWORD
        if is_required or (type(option.default) is bool and type(like) is bool):
            options[option.name] = "" if isinstance(like, str) else copy(like)
    return partial(kind, **options)


def nodes_behind(*results: Any) -> list[Any]:
    """The results and each Value that went into them, as far as operands can be found."""
    layout = layout_of(results[0])
    found = distinct(list(results))
    seen = set(map(id, found))  # by id, as their class may have an __eq__ of its own
    for value in found:
        for operand in layout.operands(value):
            if id(operand) not in seen:
                seen.add(id(operand))
                found.append(operand)
    return found


def attributes(thing: Any) -> dict[str, Any]:
    """An object's own attributes, whether it keeps them in a __dict__ or in slots."""
    found = dict(getattr(thing, "__dict__", {}))
    kind: type = type(thing)
    for name in slot_names(kind):
        with suppress(AttributeError):  # a slot that was never filled
            found[name] = getattr(thing, name)
    return found


@lru_cache(maxsize=64)
def slot_names(kind: type) -> list[str]:
    """The slots that a class and its bases declare."""
    members = [x for base in kind.__mro__ if "__slots__" in vars(base) for x in vars(base).items()]
    return [name for name, member in members if type(member) is MemberDescriptorType]


def listed_attributes(thing: Any) -> str:
    """An object's attributes, for a message."""
    return ", ".join(f".{name}" for name in attributes(thing)) or "no attributes"


def functions(value: Any) -> list[FunctionType]:
    """The functions that a node keeps, such as `_backward`, or one for each operand."""
    found = list(attributes(value).values())
    for _ in range(2):  # they may lie in a list of pairs
        found = [x for item in found for x in (item if type(item) in (list, tuple) else [item])]
    return [item for item in found if type(item) is FunctionType]


def closed_over(function: FunctionType) -> dict[str, Any]:
    """The variables that a function took along from the method that defined it."""
    found = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or ()):
        with suppress(ValueError):  # a variable that was never set
            found[name] = cell.cell_contents
    return found


def distinct(things: list[Any]) -> list[Any]:
    """Each object once, in order."""
    return list({id(thing): thing for thing in things}.values())


def is_instance(thing: Any) -> bool:
    """False for None, and for a class, a function or a module, none of which is a node's data."""
    return thing is not None and not isinstance(thing, (type, FunctionType, ModuleType))


def _unwrapped(thing: Any) -> Any:
    """The number in a NumPy array that has no axis, and anything else as it is."""
    return thing.item() if type(thing).__name__ == "ndarray" and thing.shape == () else thing


def _present(thing: Any, names: tuple[str, ...]) -> list[str]:
    return [name for name in names if hasattr(thing, name) and not _is_method(thing, name)]


def _is_method(thing: Any, name: str) -> bool:
    return type(getattr(type(thing), name, None)) is FunctionType


def _writable(value: Any, name: str) -> str:
    """The name itself, or the private attribute behind a property that has no setter."""
    declared = getattr(type(value), name, None)
    read_only = isinstance(declared, property) and declared.fset is None
    return f"_{name}" if read_only and hasattr(value, f"_{name}") else name


def _slopes_beside(value: Any, count: int) -> list[float] | None:
    """Local slopes that are kept in an attribute of their own, such as `_local_grads`."""
    for name, kept in attributes(value).items():
        fitting = type(kept) in (list, tuple) and len(kept) == count
        if fitting and any(word in name for word in SLOPE_WORDS):
            with suppress(TypeError):
                return [float(slope) for slope in kept]
    return None
