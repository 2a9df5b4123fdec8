"""An op of the engine's table, or a user's own, as formulas. No derivative is written here."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import chain

from engine import ops
from engine.backprop import pass_back
from engine.jit.ir.formulas import Formula, Gate, Term, trace
from engine.op import Op, Real


@dataclass(frozen=True)
class Rule:
    """Two rules are equal if they compute alike."""

    name: str
    value: Formula  # (*operands) -> result
    partials: Formula  # (result, *operands) -> for each operand, whether it is open, and its slope
    op: Op | str = field(compare=False)
    fixed: Sequence[float] = field(compare=False, default=())

    def __hash__(self) -> int:
        return self.value._hash

    @cached_property
    def passes(self) -> tuple[bool, ...]:
        """For each operand, whether a gradient can ever reach it."""
        gates = self.partials.results[::2]
        return tuple(self.partials.steps[gate] != ("literal", (0.0).hex()) for gate in gates)

    @cached_property
    def shares(self) -> list[Formula]:
        """For each operand: (upstream, result, *operands) -> what its gradient grows by."""

        def share(place: int, upstream: Term, *numbers: Term) -> list[Real]:
            values = self.partials.evaluate(upstream.tracer.primitive, numbers)
            gate = Gate(*(values[end] for end in self.partials.results[2 * place : 2 * place + 2]))
            grads: dict[Real, Real] = {}
            pass_back([(place, gate)], upstream, grads)
            return [grads[place]]

        arity = len(self.passes)
        return [
            trace(lambda *numbers, place=place: share(place, *numbers), 2 + arity, checked=False)
            for place in range(arity)
        ]


def trace_rule(op: Op | str, arity: int, fixed: Sequence[float] = ()) -> Rule:
    """The rule of an op, or of a primitive, which passes no gradient.

    `fixed` are further operands whose numbers are built in, such as the 2 of x**2.
    """

    def value(*operands: Term) -> list[Real]:
        return [operands[0].tracer.apply(op, (*operands, *fixed))]

    def partials(out: Term, *operands: Term) -> list[Real]:
        slopes: Real = None
        if isinstance(op, Op):
            slopes = out.tracer.explore(lambda: list(op.partials(out, *operands, *fixed)), ())
        slopes = slopes[:arity] if type(slopes) is list else [slopes] * arity
        return list(chain.from_iterable(map(Gate.of, slopes)))

    name = op if isinstance(op, str) else op.name + "".join(f"{number:g}" for number in fixed)
    return Rule(name, trace(value, arity), trace(partials, 1 + arity, checked=False), op, fixed)


# A user's op is traced anew for each recording, since it may read a global that has changed.
builtin_rule = lru_cache(maxsize=1024)(trace_rule)

COPY = trace_rule(Op("copy", lambda x: x, lambda out, x: (1.0,)), 1)
PRODUCT = trace_rule(ops.MUL, 2)


def _position(index: Term, size: Term) -> Real:
    valid = (index >= 0) & (index < size) & (index.record("floor", [index]) == index)
    index.tracer.failures.append(ops.where(valid, 0.0, 1.0))
    return ops.where(valid, index, 0.0)


# An index that is safe to read memory with. A row whose own index is not safe fails.
POSITION = trace_rule(Op("position", _position, lambda out, index, size: (None, None)), 2)
