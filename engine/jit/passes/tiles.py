"""Tiles: which axis of a loop goes in the vector lanes, and how much of it one turn does.

A tile of a matrix product keeps many sums in registers, so that each number that is loaded serves
several of them. The costs here are rough counts of processor cycles.
"""

from functools import lru_cache
from math import prod
from typing import NamedTuple

from engine.jit.ir.formulas import Formula
from engine.jit.ir.loops import Access, Loop

_CYCLES = {"/": 4, "sqrt": 8, "exp": 10, "log": 16, "tanh": 16, "sin": 16, "cos": 16}
_CYCLES |= dict.fromkeys(("argument", "literal"), 0)
_SIMPLE = (
    "+",
    "-",
    "*",
    "neg",
    "abs",
    "floor",
    "select",
    "maximum",
    "minimum",
    "<",
    "<=",
    "==",
    "!=",
)
_C_CALL = 150  # cycles for a vector, which C's functions do one lane at a time
_LOAD, _STORE, _ADD_LATENCY, _ACROSS_LANES = 0.5, 1, 3, 6
_GATHER, _TRANSPOSE = 2, 0.4  # for each number
_SMALL_BODY = 16  # a turn of a loop does up to about this many cheap vector operations


class Hardware(NamedTuple):
    lanes: int
    registers: int


class Tile(NamedTuple):
    axis: int | None  # the one in the lanes
    width: int  # lanes in use
    counts: tuple[int, ...]  # for each axis, the vectors or numbers that one turn does


class Choice(NamedTuple):
    cost: float
    tile: Tile
    transposed: tuple[Access, ...]  # sources to copy first, so that they run along the lanes


@lru_cache(maxsize=4096)
def cycles(formula: Formula) -> float:
    return sum(0.4 if name in _SIMPLE else _CYCLES.get(name, _C_CALL) for name, *_ in formula.steps)


def choose(loop: Loop, hardware: Hardware, shared: bool) -> Choice:
    """The cheapest way. If code is `shared` by loops of many sizes, it uses few sorts of tile."""
    axes = [axis for axis in range(len(loop.shape)) if _fits_the_lanes(loop, axis)]
    choices = [_with_lanes(loop, axis, hardware, shared) for axis in (*axes[::-1], None)]
    return min(choices, key=lambda choice: choice.cost)


def _fits_the_lanes(loop: Loop, axis: int) -> bool:
    if loop.reduces(axis):
        return not loop.exact or loop.statements[0].combine != "sum"
    return all(statement.target.is_contiguous(axis) for statement in loop.statements)


def _with_lanes(loop: Loop, axis: int | None, hardware: Hardware, shared: bool) -> Choice:
    shape, axes = loop.shape, range(len(loop.shape))
    size = 1 if axis is None else shape[axis]
    width = min(hardware.lanes, 1 << (size - 1).bit_length())
    turns = [-(-size // width) if other == axis else shape[other] for other in axes]
    made = {statement.target for statement in loop.statements}
    sources = [
        x for x in dict.fromkeys(x for s in loop.statements for x in s.sources) if x not in made
    ]
    strided = [
        x for x in sources if axis is not None and x.moves(axis) and not x.is_contiguous(axis)
    ]
    reduced = [other for other in axes if loop.reduces(other)]
    work = sum(cycles(statement.formula) for statement in loop.statements)

    counts = [1] * len(shape)
    if reduced:
        _fill_registers(counts, turns, axis, reduced, sources, hardware, shared)
    elif strided and not shared and (across := _contiguous_axis(strided[0], shape)) is not None:
        counts[across] = min(width, turns[across])  # a square, which shuffles can transpose
    if not shared:  # unroll short axes
        for other in reversed(axes):
            if counts[other] == 1 and prod(counts) * turns[other] * max(work, 1) <= _SMALL_BODY:
                counts[other] = turns[other]

    loads, copying, transposed = 0.0, 0.0, []
    for source in sources:
        still = [other for other in axes if not source.moves(other)]
        price = _LOAD * (1 + len(source.lookups))
        if source in strided:
            turnable = _contiguous_axis(source, shape) is not None
            if still and turnable and not source.lookups:
                transposed.append(source)
                copying += 10 + _TRANSPOSE * prod(shape) / prod(shape[other] for other in still)
            else:
                price = width * (_TRANSPOSE if turnable and not reduced and not shared else _GATHER)
        loads += price / prod(counts[other] for other in still)
    sums = prod(counts[other] for other in axes if other not in reduced)
    each = max(work, loads, _ADD_LATENCY / sums if reduced else 0) + 0.5 / prod(counts)
    outputs = prod(turns[other] for other in axes if other not in reduced)
    finish = sum(_STORE for statement in loop.statements if statement.stored)
    cost = prod(turns) * each + outputs * (finish + _ACROSS_LANES * (axis in reduced)) + copying
    return Choice(cost, Tile(axis, width, tuple(counts)), tuple(transposed))


def _contiguous_axis(access: Access, shape: tuple[int, ...]) -> int | None:
    return next(filter(access.is_contiguous, range(len(shape))), None)


def _fill_registers(
    counts: list[int],
    turns: list[int],
    axis: int | None,
    reduced: list[int],
    sources: list[Access],
    hardware: Hardware,
    shared: bool,
) -> None:
    """Set the counts of up to two axes, so that their sums fill three quarters of the registers."""

    def worth(other: int) -> tuple[bool, bool, int]:
        return other == axis, any(not source.moves(other) for source in sources), turns[other]

    kept = sorted((other for other in range(len(turns)) if other not in reduced), key=worth)
    room = hardware.registers * 3 // 4
    for other, most in zip(reversed(kept), (hardware.registers // 8, 8)):
        most = min(8 if len(kept) == 1 else most, room)
        if shared or axis is None:
            counts[other] = min(most, 4, 1 << turns[other].bit_length() - 1 if other == axis else 4)
        else:
            counts[other] = -(-turns[other] // -(-turns[other] // most))  # tiles of equal size
        room //= counts[other]
        if axis is None:
            break
