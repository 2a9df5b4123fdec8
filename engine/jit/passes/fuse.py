"""Fuse: join neighbouring loops over the same cells, so that results stay in registers."""

from itertools import accumulate
from math import prod
from operator import mul

from engine.jit.ir.loops import EACH_ROW, PER_ROW, Loop, Shape, overlap

_MOST_STATEMENTS = 12  # longer loops run out of registers, and fewer of them can share their code


def fuse(loops: list[Loop]) -> list[Loop]:
    result = loops[:1]
    for loop in loops[1:]:
        if joined := _join(result[-1], loop):
            result[-1] = joined
        else:
            result.append(loop)
    return result


def _join(first: Loop, second: Loop) -> Loop | None:
    if first.phase != second.phase or prod(first.shape) != prod(second.shape):
        return None
    if len(first.statements) >= _MOST_STATEMENTS or not _is_map(first) or not _is_map(second):
        return None
    first, second = _reshaped(first, second.shape), _reshaped(second, first.shape)
    if first.shape != second.shape or _disturbs(first, second) or _disturbs(second, first):
        return None
    statements = first.statements + second.statements
    return Loop(first.phase, first.shape, statements, first.exact or second.exact)


def _is_map(loop: Loop) -> bool:
    """Whether each turn of the loop writes cells of its own."""
    target = loop.statements[0].target
    own_cell = loop.phase != EACH_ROW or target.space in PER_ROW
    return own_cell and all(target.steps) and target.is_dense(loop.shape)


def _reshaped(loop: Loop, shape: Shape) -> Loop:
    """A loop with one axis can take any shape of the same size."""
    if len(loop.shape) != 1 or len(shape) < 2:
        return loop
    strides = [*accumulate(shape[:0:-1], mul, initial=1)][::-1]
    return loop.changed(shape, lambda x: x._replace(steps=tuple(x.steps[0] * s for s in strides)))


def _disturbs(writer: Loop, other: Loop) -> bool:
    """Whether `other` may touch a cell that `writer` writes, at another turn of the loop."""
    accesses = other.accesses()
    indices = [index for access in accesses for index in access.indices()]  # read from memory
    for target, *_ in writer.statements:
        written = target.span(writer.shape)
        for access in accesses:
            may_clash = access.space == target.space and (access != target or access in indices)
            if may_clash and overlap(access.span(other.shape), written):
                return True
    return False
