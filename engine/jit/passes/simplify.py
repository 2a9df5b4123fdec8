"""Simplify: rewrite the tape by a few rules. Each gives a better node, or None."""

from functools import partial
from itertools import compress

from engine import ops
from engine.jit.ir.formulas import REDUCTIONS, Formula
from engine.jit.ir.rules import Rule, builtin_rule, trace_rule
from engine.jit.ir.tape import BIAS, Node, Tape
from engine.op import Op, Real

_WIDE = 4  # an op with more operands than this is taken apart


def _edge_partials(out: Real, x: Real, is_open: Real, slope: Real) -> tuple[Real, ...]:
    return ops.where(is_open, slope, None), None, None


def _fail_if(value: Real, failure: Real) -> Real:
    failure.tracer.failures.append(failure)
    return value


# These attach a gradient to a value that was computed without one. An edge is never computed: it
# only passes a gradient, times its slope, to x. `attach` sends its gradient to a sum of edges.
_EDGE = trace_rule(Op("edge", lambda x, is_open, slope: 0.0, _edge_partials), 3)
_ATTACH = trace_rule(Op("attach", lambda value, edges: value, lambda out, *_: (None, 1.0)), 2)
_GUARD = trace_rule(Op("guard", _fail_if, lambda out, *_: (None, None)), 2)


def simplify(tape: Tape) -> Tape:
    def rewrite(new: Tape, node: Node) -> int:
        for rule in _add_bias_in_place, _detach_once, _take_apart:
            if (better := rule(new, *node)) is not None:
                return better
        return new.add(*node)

    return tape.rewritten(rewrite)


def _add_bias_in_place(tape: Tape, kind: str, operands: tuple[int, ...], rule: Rule) -> int | None:
    """dot(w, x) + b is one node, which saves a cell and its gradient."""
    if kind == "apply" and rule.name == "+" and rule == builtin_rule(ops.ADD, 2):
        (first, vectors, _), (second, _, _) = (tape.nodes[operand] for operand in operands)
        if (first, len(vectors), second) == ("dot", 2, "input"):
            return tape.add("dot", (*vectors, operands[1]), BIAS)
    return None


def _detach_once(tape: Tape, kind: str, operands: tuple[int, ...], _: object) -> int | None:
    return _detached(tape, operands[0]) if kind == "detach" else None


def _detached(tape: Tape, number: int) -> int:
    kind, operands, detail = tape.nodes[number]
    if detail is _ATTACH:
        return operands[0]
    return number if kind == "detach" else tape.add("detach", (number,))


def _take_apart(tape: Tape, kind: str, operands: tuple[int, ...], rule: Rule) -> int | None:
    """Copy the value and the partials of a wide op, such as logsumexp, from its rule to the tape.

    There they are vectors and small ops, which the later passes handle for many nodes at once.
    """
    if kind != "apply" or len(operands) <= _WIDE:
        return None
    numbers = [_detached(tape, operand) for operand in operands]
    steps = _copy(tape, rule.value, numbers)
    value = steps[rule.value.results[0]]
    if rule.value.failure is not None:
        value = tape.add("apply", (value, steps[rule.value.failure]), _GUARD)
    steps = _copy(tape, rule.partials, [value, *numbers])
    gates = [steps[result] for result in rule.partials.results]
    triples = compress(zip(operands, gates[::2], gates[1::2]), rule.passes)
    edges = [tape.add("apply", triple, _EDGE) for triple in triples]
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
