"""Simplify: write each op of many operands, such as logsumexp, in vectors and small ops.

Later passes handle one small op for many nodes at once. A wide op does not fit that, so its value
and its partials are both copied from its rule onto the tape, where they can be vectorised too.
"""

from functools import partial

from engine import ops
from engine.jit.ir.formulas import REDUCTIONS, Formula
from engine.jit.ir.rules import Rule, builtin_rule, trace_rule
from engine.jit.ir.tape import Node, Tape
from engine.op import Op, Real

_WIDE = 4  # an op with more operands than this is taken apart

# Two ops that attach a gradient to a value that was computed without one. The first is never
# computed: it only passes a gradient, times the slope, to x. The second gives `value`, and sends
# its gradient to `edges`, which is a sum of the first.
_EDGE = trace_rule(
    Op(
        "edge",
        lambda x, on, slope: 0.0,
        lambda out, x, on, slope: (ops.where(on, slope, None), None, None),
    ),
    3,
)
_ATTACH = trace_rule(Op("attach", lambda value, edges: value, lambda out, *_: (None, 1.0)), 2)


def _fail_if(value: Real, failure: Real) -> Real:
    failure.tracer.failures.append(failure)
    return value


_GUARD = trace_rule(Op("guard", _fail_if, lambda out, *_: (None, None)), 2)


def simplify(tape: Tape) -> Tape:
    def rewrite(new: Tape, _: int, node: Node) -> int:
        kind, operands, detail = node
        if kind == "apply" and len(operands) > _WIDE:
            return _take_apart(new, detail, operands)
        return _detached(new, operands[0]) if kind == "detach" else new.add(*node)

    return tape.rewritten(rewrite)


def _detached(tape: Tape, number: int) -> int:
    kind, operands, detail = tape.nodes[number]
    if detail is _ATTACH:
        return operands[0]
    return number if kind == "detach" else tape.add("detach", (number,))


def _take_apart(tape: Tape, rule: Rule, operands: tuple[int, ...]) -> int:
    numbers = [_detached(tape, operand) for operand in operands]
    steps = _copy(tape, rule.value, numbers)
    value = steps[rule.value.results[0]]
    if rule.value.failure is not None:
        value = tape.add("apply", (value, steps[rule.value.failure]), _GUARD)
    steps = _copy(tape, rule.partials, [value, *numbers])
    gates = [steps[result] for result in rule.partials.results]
    edges = [
        tape.add("apply", edge, _EDGE)
        for edge, passes in zip(zip(operands, gates[::2], gates[1::2]), rule.passes)
        if passes
    ]
    if not edges:
        return value
    return tape.add("apply", (value, tape.add("sum", (tape.vector(edges),))), _ATTACH)


def _copy(tape: Tape, formula: Formula, arguments: list[int]) -> list[int]:
    """Put a formula on the tape, and give the node for each of its steps."""
    steps = formula.evaluate(partial(_add_step, tape), arguments)
    return [tape.literal(step) if type(step) is float else step for step in steps]


def _add_step(tape: Tape, name: str, *operands: int | float) -> int:
    numbers = tuple(x if isinstance(x, int) else tape.literal(x) for x in operands)
    if name in REDUCTIONS:
        return tape.add(name, (tape.vector(numbers),))
    return tape.add("apply", numbers, builtin_rule(name, len(numbers)))
