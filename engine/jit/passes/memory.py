"""Memory: start each gradient from 0 as cheaply as possible, and drop what is never read.

A weight has one gradient cell, to which every loop that used it adds.
"""

import re

from engine.jit.ir.formulas import trace
from engine.jit.ir.loops import BEFORE, EACH_ROW, PER_ROW, Access, Loop, Program, Statement

_ZERO = trace(lambda: [0.0], 0)
_UNTOUCHED, _WRITTEN, _ZEROED = b".", b"w", b"z"
_RUNS_TO_ZERO = re.compile(b"z(?:[^z]{0,32}z)*")  # one loop is quicker than two, over a short gap
_RESULTS = ("d_weights", "loss", "out")


def initialise(
    loops: list[Loop], program: Program, spaces: list[str], one_block: bool = False
) -> list[Loop]:
    """Turn the first `+=` to a run of cells into `=`. Where that cannot be done, zero them first.

    A loop that runs for each row may do so to a shared cell only if there is `one_block` of rows.
    """
    for space in spaces:
        loops = _initialise(loops, space, program.sizes[space.removeprefix("d_")], one_block)
    return loops


def _initialise(loops: list[Loop], space: str, size: int, one_block: bool) -> list[Loop]:
    cells, result = bytearray(_UNTOUCHED * size), []
    for loop in loops:
        once = one_block or space in PER_ROW or loop.phase != EACH_ROW
        statements = []
        for statement in loop.statements:
            target = statement.target
            if target.space == space and once and target.is_dense(loop.shape):
                span = target.span(loop.shape)
                if cells.count(_UNTOUCHED, span.start, span.stop) == span.stop - span.start:
                    cells[span] = _WRITTEN * (span.stop - span.start)
                    statement = statement._replace(accumulates=False)
            for access in statement.reads():
                if access.space == space:
                    span = access.span(loop.shape)
                    cells[span] = cells[span].replace(_UNTOUCHED, _ZEROED)
            statements.append(statement)
        result.append(loop._replace(statements=tuple(statements)))
    if space in _RESULTS:
        cells = cells.replace(_UNTOUCHED, _ZEROED)
    phase = EACH_ROW if space in PER_ROW else BEFORE
    zeroing = [
        Loop(phase, (len(run[0]),), (Statement(Access(space, run.start(), (1,)), _ZERO, ()),))
        for run in _RUNS_TO_ZERO.finditer(cells)
    ]
    return sorted(zeroing + result, key=lambda loop: loop.phase)


def prune(loops: list[Loop], program: Program) -> list[Loop]:
    """Drop statements that nothing needs, and do not store what only its own loop reads."""
    read_later = program.marks()
    result = []
    for loop in reversed(loops):
        kept: list[Statement] = []
        inputs: set[Access] = set()  # what the kept statements read, and have not made themselves
        for statement in reversed(loop.statements):
            target = statement.target
            cells = read_later[target.space][target.span(loop.shape)]
            stored = target.space in _RESULTS or 1 in cells
            if stored or target in inputs or statement.formula.failure is not None:
                kept.append(statement if stored else statement._replace(stored=False))
                inputs.discard(target)
                inputs.update(statement.reads())
        for access in inputs:
            if access.space not in ("data", "table", *_RESULTS):
                span = access.span(loop.shape)
                read_later[access.space][span] = b"\1" * (span.stop - span.start)
        if kept:
            result.append(loop._replace(statements=tuple(reversed(kept))))
    return result[::-1]
