"""Tiles: which axis of a loop goes in the vector lanes, and how much of it one turn does.

A tile of a matrix product keeps many sums in registers, so that each number that is loaded serves
several of them. The costs here are rough counts of processor cycles, for one vector.
"""

from functools import lru_cache
from math import ceil, gcd, prod
from typing import NamedTuple

from engine.jit.ir.formulas import COMPARISONS, Formula
from engine.jit.ir.loops import Access, Loop

_CYCLES: dict[str, float] = {"argument": 0, "literal": 0, "/": 4, "sqrt": 8, "exp": 10}
_CYCLES |= dict.fromkeys(("log", "tanh", "sin", "cos"), 16)
_CYCLES |= dict.fromkeys(("+", "-", "*", "neg", "abs", "floor", "maximum", "minimum"), 0.4)
_CYCLES |= dict.fromkeys(("select", *COMPARISONS), 0.4)
_C_CALL = 150  # any other function, which C does one lane at a time
_LOAD, _STORE, _ADD_LATENCY, _ACROSS_LANES, _TURN, _COPY_LOOP = 0.5, 1, 3, 6, 0.5, 10
_GATHER, _TRANSPOSE = 2, 0.4  # for each number
_SMALL_BODY = 16  # short axes are unrolled until one turn does about this much
_MOST_COUNT, _SHARED_COUNT = 8, 4  # along one axis of a tile: at most, and in shared code


class Hardware(NamedTuple):
    lanes: int
    registers: int


class Tile(NamedTuple):
    axis: int | None  # the one in the lanes
    width: int  # lanes in use
    counts: tuple[int, ...]  # for each axis, the vectors or numbers that one turn does


@lru_cache(maxsize=4096)
def _cycles(formula: Formula) -> float:
    return sum(_CYCLES.get(name, _C_CALL) for name, *_ in formula.steps)


def choose(loop: Loop, hardware: Hardware, shared: bool) -> "Tiling":
    """The cheapest way. If code is `shared` by loops of many sizes, it uses few sorts of tile."""
    axes = [axis for axis in reversed(range(len(loop.shape))) if _fits_the_lanes(loop, axis)]
    tilings = [Tiling(loop, axis, hardware, shared) for axis in (*axes, None)]
    return min(tilings, key=lambda tiling: tiling.cost)


def _fits_the_lanes(loop: Loop, axis: int) -> bool:
    if loop.reduces(axis):
        return not loop.exact or loop.statements[0].combine != "sum"
    return all(statement.target.is_contiguous(axis) for statement in loop.statements)


class Tiling:
    """One way to do a loop. `transposed` are sources to copy first, to run along the lanes."""

    def __init__(self, loop: Loop, axis: int | None, hardware: Hardware, shared: bool) -> None:
        self._loop, self._axis, self._shared = loop, axis, shared
        self._axes = axes = range(len(loop.shape))
        self._width = 1 if axis is None else min(hardware.lanes, power_of_2(loop.shape[axis]))
        spans = [self._width if other == axis else 1 for other in axes]
        self._turns = turns = [ceil(size / span) for size, span in zip(loop.shape, spans)]
        self._counts = counts = [1] * len(axes)
        self._kept = [other for other in axes if not loop.reduces(other)]
        self._reduces = len(self._kept) < len(axes)
        sources = dict.fromkeys(x for statement in loop.statements for x in statement.sources)
        self._sources = [x for x in sources if all(x != s.target for s in loop.statements)]
        work = sum(_cycles(statement.formula) for statement in loop.statements)

        if self._reduces:
            self._fill_registers(hardware.registers)
        elif not shared:  # a square of a strided source can be transposed in the registers
            for source in filter(self._is_strided, self._sources):
                for across in filter(source.is_contiguous, axes):
                    counts[across] = min(self._width, turns[across])
        for other in () if shared else reversed(axes):
            if counts[other] == 1 and prod(counts) * turns[other] * max(work, 1) <= _SMALL_BODY:
                counts[other] = turns[other]

        width, is_simple = self._width, prod(counts) == 1 and not self._reduces and not shared
        if axis is not None and is_simple and _CYCLES["exp"] <= work < _C_CALL:
            # Each step of a long formula waits for the last, so several vectors go side by side.
            width *= gcd(turns[axis], hardware.registers // _MOST_COUNT)

        self.tile, self.transposed = Tile(axis, width, tuple(counts)), list[Access]()
        waiting = _ADD_LATENCY / prod(counts[other] for other in self._kept) * self._reduces
        each = max(work, waiting, sum(map(self._loading, self._sources))) + _TURN / prod(counts)
        finish = _STORE * sum(statement.stored for statement in loop.statements)
        finish += _ACROSS_LANES * (axis is not None and loop.reduces(axis))
        self.cost = prod(turns) * each + prod(turns[other] for other in self._kept) * finish
        for source in self.transposed:
            cells = prod(loop.shape[other] for other in axes if source.moves(other))
            self.cost += _COPY_LOOP + _TRANSPOSE * cells

    def _is_strided(self, source: Access) -> bool:
        axis = self._axis
        return axis is not None and source.moves(axis) and not source.is_contiguous(axis)

    def _fill_registers(self, registers: int) -> None:
        """Set the counts of up to two axes, so that the sums take 3 registers in 4."""

        def worth(other: int) -> tuple[bool, bool, int]:
            reuses = any(not source.moves(other) for source in self._sources)
            return other == self._axis, reuses, self._turns[other]

        chosen = sorted(self._kept, key=worth, reverse=True)[: 1 if self._axis is None else 2]
        room, first = registers * 3 // 4, registers // _MOST_COUNT
        if chosen and not self._shared and self._turns[chosen[-1]] <= room // 3:
            chosen, first = chosen[::-1], _MOST_COUNT  # a small batch then reads each weight once
        for other in chosen:
            most = min(room, _MOST_COUNT if other == chosen[-1] else first)
            turns = self._turns[other]
            if self._shared or self._axis is None:
                whole = power_of_2(turns + 1) // 2 if other == self._axis else most
                self._counts[other] = min(most, whole, _SHARED_COUNT)
            else:
                self._counts[other] = ceil(turns / ceil(turns / most))  # tiles of equal size
            room //= self._counts[other]

    def _loading(self, source: Access) -> float:
        """What reading a source costs for each vector of the loop."""
        still = [other for other in self._axes if not source.moves(other)]
        price = _LOAD * (1 + len(source.lookups))
        if self._is_strided(source):
            can_turn = any(map(source.is_contiguous, self._axes))
            if can_turn and still and not source.lookups:
                self.transposed.append(source)
            else:
                in_squares = can_turn and not self._reduces and not self._shared
                price = self._width * (_TRANSPOSE if in_squares else _GATHER)
        return price / prod(self._counts[other] for other in still)


def power_of_2(least: int) -> int:
    """The smallest that is at least this."""
    return 1 << (least - 1).bit_length()
