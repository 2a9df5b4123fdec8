"""Someone else's engine: how to make its Values, and run its sweep on a tiny graph."""

import inspect
import random
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from io import StringIO
from itertools import chain
from math import isclose
from types import FrameType, FunctionType
from typing import Any, Self

from engine.graph.foreign import Unreadable, layout_of, op_named, sweep_of
from engine.graph.foreign.layout import closed_over
from engine.graph.foreign.sweeps import SWEEP_NAMES, home_of

__tracebackhide__ = True

REPEATS = 32  # a slip that shows in half of the orders of a set then hides once in 4 billion checks
TOLERANCE = 1e-5  # of a probe. It lets through float32, and an epsilon that guards a log
ZERO = 1e-9  # the probes' numbers are near 1, so anything smaller is rounding

OPERATORS = ("add", "sub", "mul", "truediv", "pow")
SPECIAL = (*(f"__{r}{name}__" for name in OPERATORS for r in ("", "r")), "__neg__", "__abs__")


def agree(one: float, other: float) -> bool:
    """Whether two numbers from a probe are the same, but for rounding."""
    both_nan = one != one and other != other
    return both_nan or isclose(one, other, rel_tol=TOLERANCE, abs_tol=ZERO)


class CannotBuild(Exception):
    """A probe's graph could not be made, which says nothing about gradients."""


class Engine:
    """The engine that made the leaf `example`."""

    def __init__(self, example: Any) -> None:
        self.example, self.layout = example, layout_of(example)
        self.gradient_name = self.layout.gradient
        # The example may be of a subclass, such as a weight that draws its own number.
        self.kind = next(filter(self._makes_leaves, type(example).__mro__), type(example))
        self.can_probe = self._makes_leaves(self.kind)
        self.settings = _settings(self.kind, example)
        self.methods: dict[str, FunctionType] = {
            name: member
            for base in reversed(type(example).__mro__)
            for name, member in vars(base).items()
            if type(member) is FunctionType and (name in SPECIAL or not name.startswith("_"))
        }
        self.statics: dict[str, FunctionType] = {
            name: member.__func__
            for base in reversed(type(example).__mro__)
            for name, member in vars(base).items()
            if isinstance(member, (staticmethod, classmethod))
            and type(member.__func__) is FunctionType
        }
        self.globals = home_of(self.kind)
        sweep = sweep_of(example)
        if sweep is None:
            raise Unreadable(
                f"cannot find the backward pass of {self.kind.__name__}. Give it a method "
                f"`backward(self)` that sets the result's .{self.gradient_name} to 1 and then runs "
                "the rule of each node, or write a function `backward(result)` beside the class"
            )
        self._sweep = sweep
        places = (self.methods, self.globals)
        found = (place.get(name) for place in places for name in SWEEP_NAMES)
        self.their_sweep: Callable[..., Any] = next(filter(callable, found), sweep)
        self.seed_by_hand = False  # to test the ops of an engine whose sweep has no seed
        self._rng = random.Random(0)
        # A set's order follows the addresses of its members, and Python hands a freed address
        # straight out again. Keeping recent graphs alive gives each repeat new addresses.
        self._recent: deque[Any] = deque(maxlen=2 * REPEATS)

    @classmethod
    def of_class(cls, kind: type) -> Self:
        """The engine of a class of Values."""
        try:
            example = kind(1.0, **_settings(kind, None))
        except TypeError as error:
            raise Unreadable(
                f"gradcheck needs to make a leaf as {kind.__name__}(1.0), but that raises {error!r}"
            ) from error
        return cls(example)

    def _makes_leaves(self, kind: type) -> bool:
        try:
            return self.number(kind(0.75, **_settings(kind, self.example))) == 0.75
        except Exception:
            return False

    def leaf(self, number: float) -> Any:
        """A new leaf."""
        return self.kind(number, **self.settings)

    def owns(self, thing: Any) -> bool:
        """Whether this is one of their Values."""
        return self.layout.fits(thing)

    def number(self, value: Any) -> float:
        """The number of a Value."""
        return self.layout.data(value)

    def gradient(self, value: Any) -> float:
        """The gradient that a Value holds."""
        return self.layout.held(value)

    def sweep(self, result: Any) -> None:
        """Run their backward pass."""
        if self.seed_by_hand:
            self.layout.set_held(result, 1.0)
        self._sweep(result)

    def gradients(
        self,
        graph: Callable[..., Any],
        point: Sequence[float],
        held: dict[int, float] | None = None,
    ) -> list[float]:
        """Sweep over `graph(*leaves)` on new leaves, some of which first get a `held` gradient."""
        order = self._rng.sample(range(len(point)), len(point))
        made = {index: self.leaf(point[index]) for index in order}
        leaves = [made[index] for index in range(len(point))]
        try:
            result = graph(*leaves)
        except Exception as error:  # as when * gives a Value of a base class that lacks the op
            raise CannotBuild(repr(error)) from error
        self._recent.append(result)
        for index, gradient in (held or {}).items():
            self.layout.set_held(leaves[index], gradient)
        self.sweep(result)
        return [self.gradient(leaf) for leaf in leaves]

    @staticmethod
    def op_name(name: str) -> str | None:
        """Our name for the op that a function of theirs is named after."""
        op = op_named(name)
        return op.name if op else None

    def function_running_in(self, frame: FrameType) -> tuple[str, FunctionType] | None:
        """The method or the global function whose call this is, with its name."""
        code = frame.f_code
        beside = (code.co_name, frame.f_globals.get(code.co_name))
        for name, function in chain(self.methods.items(), self.statics.items(), [beside]):
            if type(function) is FunctionType and function.__code__ is code:
                # A decorator gives many methods the same code, but not the same closure.
                variables = closed_over(function).items()
                if all(frame.f_locals.get(key) is value for key, value in variables):
                    return name, function
        return None

    @contextmanager
    def quiet(self) -> Iterator[None]:
        """Their code runs thousands of times: hide its prints, and NumPy's warnings."""
        with redirect_stdout(StringIO()), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield


def _settings(kind: type, example: Any) -> dict[str, Any]:
    """What the class needs besides a number to make a leaf that gets a gradient."""
    try:
        parameters = list(inspect.signature(kind).parameters.values())[1:]
    except ValueError:  # a class that was not written in Python need not have a signature
        return {}
    settings: dict[str, Any] = {}
    for parameter in parameters:
        name, named = parameter.name, parameter.kind is not parameter.VAR_POSITIONAL
        if "grad" in name and parameter.default is False:  # such as requires_grad
            settings[name] = True
        elif (
            parameter.default is parameter.empty
            and named
            and parameter.kind < parameter.VAR_KEYWORD
        ):
            settings[name] = getattr(example, name, "")  # such as a label, or no operands
    return settings
