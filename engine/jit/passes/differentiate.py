"""Differentiate: follow the forward loops with the backward ones, in reverse order.

If a loop does `out[a] += f(x[b], y[c])`, then its backward loop for x runs over the same axes and
does `d_x[b] += slope * d_out[a]`. The slope comes from the rule of f in the op table. So a matrix
product needs no derivative of its own: it is the rule of `*`, summed over another axis.
"""

from engine.jit.ir.loops import AFTER, EACH_ROW, Access, Loop, Program, Statement, copy_loop


def differentiate(loops: list[Loop], program: Program) -> list[Loop]:
    reached = program.marks()  # the cells that a gradient gets to
    backward: list[Loop] = []
    for loop in reversed(loops):
        if loop.origin is None:  # it writes the results of a map
            continue
        (rule, operands, needs), target = loop.origin, loop.statements[0].target
        is_loss = target.space == "loss"
        if not is_loss and 1 not in reached[target.space][target.span(loop.shape)]:
            continue
        phase = EACH_ROW if loop.phase == EACH_ROW else AFTER
        for place, operand in enumerate(operands):
            if not needs[place]:
                continue
            span = operand.span(loop.shape)
            reached[operand.space][span] = b"\1" * (span.stop - span.start)
            if is_loss:  # the sweep starts here: a result's gradient is its row's share
                [statement] = copy_loop(phase, (), _gradient(operand), operands[1]).statements
            else:
                arguments = _gradient(target), target, *operands
                statement = Statement.of(_gradient(operand), rule.shares[place], arguments)
            backward.append(Loop(phase, loop.shape, (statement._replace(accumulates=True),)))
    return loops + backward


def _gradient(access: Access) -> Access:
    return access._replace(space=f"d_{access.space}")
