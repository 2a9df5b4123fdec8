"""Someone else's engine: how to make its Values, and run its sweep on a tiny graph."""

import inspect
import random
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout, suppress
from io import StringIO
from itertools import chain
from math import isclose
from types import FrameType, FunctionType
from typing import Any, Self

from engine.graph.foreign import Unreadable, layout_of, leaf_maker, op_named, sweep_of
from engine.graph.foreign.layout import closed_over
from engine.graph.foreign.sweeps import home_of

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
        self.kind, self.layout = type(example), layout_of(example)
        self.gradient_name = self.layout.gradient
        maker = self._leaf_maker(example)
        self.can_probe, self.leaf = maker is not None, maker or self.kind
        members = {k: v for base in reversed(self.kind.__mro__) for k, v in vars(base).items()}
        self.methods: dict[str, FunctionType] = {
            name: member
            for name, member in members.items()
            if type(member) is FunctionType and (name in SPECIAL or not name.startswith("_"))
        }
        self.statics = {
            name: member.__func__
            for name, member in members.items()
            if isinstance(member, (staticmethod, classmethod))
        }
        self.globals = home_of(self.kind)
        sweep = sweep_of(example)
        if sweep is None:
            raise Unreadable(
                f"cannot find the backward pass of {self.kind.__name__}. Give it a method "
                f"`backward(self)` that sets the result's .{self.gradient_name} to 1 and then runs "
                "the rule of each node, or write a function `backward(result)` beside the class"
            )
        self._sweep, self.their_sweep = sweep, inspect.unwrap(sweep)
        self.seed_by_hand = False  # to test the ops of an engine whose sweep has no seed
        self._rng = random.Random(0)
        # A set's order follows the addresses of its members, and Python hands a freed address
        # straight out again. Keeping recent graphs alive gives each repeat new addresses.
        self._recent: deque[Any] = deque(maxlen=2 * REPEATS)

    @classmethod
    def of_class(cls, kind: type) -> Self:
        """The engine of a class of Values."""
        try:
            example = _first_leaf(kind)
        except (TypeError, ValueError) as error:
            raise Unreadable(
                f"gradcheck needs to make a leaf as {kind.__name__}(1.0), but that raises {error!r}"
            ) from error
        return cls(example)

    def _leaf_maker(self, example: Any) -> Callable[[float], Any] | None:
        """The example may be of a subclass that draws its own number. Then a base class serves."""
        for kind in self.kind.__mro__:
            with suppress(Exception):
                make = leaf_maker(example if kind is self.kind else _first_leaf(kind))
                if self.number(make(0.75)) == 0.75:  # exact in float32 too
                    return make
        return None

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


def _first_leaf(kind: type) -> Any:
    """A leaf of a class of which we have seen none. It may want a name, or `requires_grad`."""
    options: dict[str, Any] = {}
    for option in list(inspect.signature(kind).parameters.values())[1:]:
        if "grad" in option.name and option.default is False:
            options[option.name] = True
        elif option.default is option.empty and option.kind is option.POSITIONAL_OR_KEYWORD:
            options[option.name] = ""
    return kind(1.0, **options)
