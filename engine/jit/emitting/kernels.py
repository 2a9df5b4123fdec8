"""Kernels: the code for one tiled loop.

A kernel is written from a template, which is a loop with each of its numbers replaced by a place
in a list of arguments. Loops that differ only in sizes and addresses have the same template, so
they can share code that gets those numbers as it runs.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import reduce
from itertools import product
from math import nan
from operator import or_
from typing import Any, NamedTuple

from engine.jit.emitting.code import FLOAT, INT, TRUTH, Code, Register
from engine.jit.emitting.maths import COMBINE, evaluate
from engine.jit.ir.loops import EACH_ROW, Access, Lookup, Loop, Statement
from engine.jit.planning.tiles import Tile


def make_template(loop: Loop) -> tuple[Loop, list[int]]:
    """The template and its arguments. The first two are 0 and 1, so steps of 0 and 1 still show."""
    numbers = [0, 1, *loop.shape]
    known: dict[Access, Access] = {}

    def place(number: int) -> int:
        numbers.append(number)
        return len(numbers) - 1

    def abstract(access: Access) -> Access:
        if access not in known:
            steps = tuple(step if step in (0, 1) else place(step) for step in access.steps)
            lookups = tuple(Lookup(index, place(scale), 0) for index, scale, _ in access.lookups)
            known[access] = Access(access.space, place(access.start), steps, lookups)
        return known[access]

    template = loop.changed(tuple(range(2, len(numbers))), abstract)
    return template._replace(phase=EACH_ROW), numbers


class Spot(NamedTuple):
    """The index `base + offset` on one axis. On the axis in the lanes, a vector starts there."""

    base: Any
    offset: int
    valid: Any = None  # how many of that vector's lanes are inside the loop, if maybe not all


Point = dict[int, Spot]  # by axis
Spots = dict[int, list[Spot]]  # a tile
Result = tuple[Access, Point, Register]


def spots_along(
    code: Code, size: Any, count: int, width: int, carried: list[Register], divisor: int = 1
) -> Iterator[list[Spot]]:
    """Write the loops along one axis, for whole tiles and for the rest. The caller writes bodies.

    If `size` is known only when the code runs, it is a multiple of `divisor`.
    """
    span, fixed = count * width, type(size) is int
    whole = size if not fixed and divisor % span == 0 else size // span * span
    if not fixed and count == 1 and whole is not size:
        whole = 0  # one loop with a mask does it all
    if type(whole) is not int or whole:
        with code.loop(0, whole, span, carried) as base:
            yield [Spot(base, offset) for offset in range(0, span, width)]
    if fixed and whole < size:
        offsets = range(whole, size, width)
        yield [Spot(0, at, size - at if size - at < width else None) for at in offsets]
    elif not fixed and whole is not size:
        with code.loop(whole, size, width, carried) as base:
            yield [Spot(base, 0, size - base if divisor % width else None)]


def mask_of(code: Code, spot: Spot, width: int) -> Register | None:
    if spot.valid is None:
        return None
    if type(spot.valid) is int:
        return code.constants(TRUTH, [lane < spot.valid for lane in range(width)])
    return code.constants(INT, range(width)) < spot.valid  # type: ignore[no-any-return]


class Kernel:
    """Writes a template into `code`. `memory` has a pointer for each space."""

    def __init__(
        self,
        code: Code,
        memory: dict[str, Register],
        template: Loop,
        tile: Tile,
        arguments: Sequence[Any],
        divisors: Sequence[int],
    ) -> None:
        self.code, self.memory, self.loop, self.tile = code, memory, template, tile
        self.arguments, self.divisors = arguments, divisors
        axes = range(len(template.shape))
        self.reduced = [axis for axis in axes if template.reduces(axis)]
        self.kept = [axis for axis in axes if axis not in self.reduced]
        self._loaded: dict[object, Register] = {}  # what this turn of the loop has read already
        self._spots: Spots = {}
        self.failures: list[Register] = []

    def write(self) -> None:
        # `contract` lets LLVM join a * b + c into one instruction, which rounds only once.
        self.code.float_flags = "" if self.loop.exact else " contract"
        with self.code.scope():
            self._nest(self.kept, {}, [], self._reduce if self.reduced else self._map)
        self.code.float_flags = ""

    def _nest(
        self, axes: list[int], spots: Spots, carried: list[Register], body: Callable[[Spots], None]
    ) -> None:
        if not axes:
            self._spots, self._loaded = spots, {}
            body(spots)
            return
        axis, size = axes[0], self.loop.shape[axes[0]]
        width, count = self.tile.width if axis == self.tile.axis else 1, self.tile.counts[axis]
        length, divisor = self.arguments[size], self.divisors[size]
        for found in spots_along(self.code, length, count, width, carried, divisor):
            self._nest(axes[1:], spots | {axis: found}, carried, body)

    def _map(self, spots: Spots) -> None:
        for point in _points(spots, self.kept):
            made: dict[Access, Register] = {}
            for statement in self.loop.statements:
                target, value = statement.target, self._compute(statement, point, made)
                if statement.accumulates:
                    value = value + (made[target] if target in made else self.fetch(target, point))
                made[target] = value
            stored = {x.target: None for x in self.loop.statements if x.stored}
            self.finish([(target, point, made[target]) for target in stored])
        self._report()

    def _reduce(self, outer: Spots) -> None:
        [statement] = self.loop.statements
        (identity, combine), target = COMBINE[statement.combine], statement.target
        width, across_lanes = self.tile.width, self.tile.axis in self.reduced
        points = _points(outer, self.kept)
        anywhere = dict.fromkeys(self.reduced, Spot(0, 0))  # the target stays put along these
        totals = [self.code.constant(identity, FLOAT, width)] * len(points)
        if starts_from_target := statement.accumulates and self.loop.exact:
            totals = [self.fetch(target, point | anywhere) for point in points]

        def body(spots: Spots) -> None:
            for inner in _points(spots, self.reduced):
                mask = self.mask(inner) if across_lanes else None
                for place, point in enumerate(points):
                    term = self._compute(statement, point | inner, {})
                    term = term if mask is None else mask.select(term, identity)
                    totals[place] = combine(totals[place], term.spread(width))

        self._nest(self.reduced, outer, totals, body)
        self._loaded = {}

        def result(point: Point, total: Register) -> Result:
            total = total.fold(combine) if across_lanes else total
            if statement.accumulates and not starts_from_target:
                total = total + self.fetch(target, point | anywhere)
            return target, point | anywhere, total

        # Two points may add to one cell, so each is stored before the next is read.
        self.finish(map(result, points, totals))
        self._report()

    def finish(self, results: Iterable[Result]) -> None:
        for result in results:
            self.store(*result)

    def _compute(self, statement: Statement, point: Point, made: dict[Access, Any]) -> Register:
        values = [made[x] if x in made else self._load(x, point) for x in statement.sources]
        formula = statement.formula
        [value], failure = evaluate(self.code, formula, dict(zip(formula.reads, values)))
        if failure is not None:
            self.fail(failure, point)
        return value

    def fail(self, condition: Register, point: Point) -> None:
        mask = self.mask(point)
        self.failures.append(condition if mask is None else condition & mask)

    def _report(self) -> None:
        """Machine code raises no errors. It makes the loss NaN, and Python takes it from there."""
        failures, self.failures = self.failures, []
        if failures:
            with self.code.when(reduce(or_, failures).any(), rarely=True):
                self.memory["loss"].store(self.code.constant(nan))

    def mask(self, point: Point) -> Register | None:
        axis = self.tile.axis
        return None if axis is None else mask_of(self.code, point[axis], self.tile.width)

    def _in_lanes(self, access: Access) -> bool:
        return self.tile.axis is not None and access.moves(self.tile.axis)

    def store(self, access: Access, point: Point, value: Register) -> None:
        if self._in_lanes(access):
            self._address(access, point).store(value.spread(self.tile.width), self.mask(point))
        else:
            self._address(access, point).store(value)

    def fetch(self, access: Access, point: Point) -> Register:
        """Read one number, or a vector of them."""
        axis, width = self.tile.axis, self.tile.width
        if axis is None or not access.moves(axis):
            return self._address(access, point).load()
        if access.is_contiguous(axis):
            return self._address(access, point).load(width, self.mask(point))
        offsets = self.code.constants(INT, range(width)) * self.arguments[access.steps[axis]]
        for index, scale, _ in access.lookups:
            if index.moves(axis):
                offsets = offsets + _as_integer(self.fetch(index, point)) * self.arguments[scale]
        steady = tuple(lookup for lookup in access.lookups if not lookup.index.moves(axis))
        first = self._address(access._replace(lookups=steady), point)
        return first.at(offsets).load(width, self.mask(point))

    def _load(self, access: Access, point: Point) -> Register:
        """Like `fetch`, but each number is read only once in a turn of the loop."""
        key = _key(access, point)
        if key not in self._loaded:
            self._load_square(access, point)
        if key not in self._loaded:
            self._loaded[key] = self.fetch(access, point)
        return self._loaded[key]

    def _load_square(self, access: Access, point: Point) -> None:
        """Read along another axis and transpose, if the tile allows. That beats gathering."""
        axis, width, spots = self.tile.axis, self.tile.width, self._spots
        if axis is None or not access.moves(axis) or access.is_contiguous(axis):
            return
        across = next(filter(access.is_contiguous, spots), None)
        base, offset, valid = point[axis]
        if across is None or not 1 < len(spots[across]) <= width or type(valid) is Register:
            return
        length = len(spots[across])
        mask = mask_of(self.code, Spot(0, 0, length if length < width else None), width)
        first = point | {across: spots[across][0]}
        corners = [first | {axis: Spot(base, offset + lane)} for lane in range(valid or width)]
        vectors = [self._address(access, corner).load(width, mask) for corner in corners]
        vectors += vectors[:1] * (width - len(vectors))
        for spot, vector in zip(spots[across], _transposed(vectors)):
            self._loaded[_key(access, point | {across: spot})] = vector

    def _address(self, access: Access, point: Point) -> Register:
        """The part that changes from turn to turn comes first, so that a tile can share it."""
        steps = [(self.arguments[step], point[axis]) for axis, step in enumerate(access.steps)]
        pointer = self.memory[access.space].at(self.arguments[access.start])
        pointer = pointer.at(sum(step * spot.base for step, spot in steps))
        for index, scale, _ in access.lookups:
            key = "index", _key(index, point)
            if key not in self._loaded:
                self._loaded[key] = _as_integer(self._address(index, point).load())
            pointer = pointer.at(self._loaded[key] * self.arguments[scale])
        return pointer.at(sum(step * spot.offset for step, spot in steps))


def _points(spots: Spots, axes: list[int]) -> list[Point]:
    return [dict(zip(axes, point)) for point in product(*(spots[axis] for axis in axes))]


def _key(access: Access, point: Point) -> object:
    return access, *(point[axis].offset for axis in range(len(point)) if access.moves(axis))


def _as_integer(number: Register) -> Register:
    return number.convert("fptosi" if number.kind == FLOAT else "sext", INT)


def _transposed(vectors: list[Register]) -> list[Register]:
    """Swap the off-diagonal blocks of size 1, then those of size 2, and so on."""
    width, size = len(vectors), 1
    while size < width:
        low = [lane - size + width if lane & size else lane for lane in range(width)]
        high = [lane + size for lane in low]
        for top in (row for row in range(width) if not row & size):
            x, y = vectors[top], vectors[top + size]
            vectors[top], vectors[top + size] = x.shuffle(y, low), x.shuffle(y, high)
        size *= 2
    return vectors
