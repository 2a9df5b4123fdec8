"""Loops over arrays, the one kind of instruction after the tape. This one is a matrix product:

    for i<16, j<30: row[64 + i] = sum(weights[i + 16*j] * row[8 + j])

`j` is missing on the left, so the loop reduces over it. An activation has no such axis, and a
lookup has an array inside an index. The arrays are called spaces:

    weights, constants    the inputs that need a gradient, and all others
    step                  what is computed from those alone, once for each step
    row                   what is computed for each row
    d_weights, d_step, d_row    their gradients, cell for cell
    data, table, out, loss      the user's rows, constant indices, and the results of map and mean
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple

from engine.jit.ir.formulas import Formula
from engine.jit.ir.rules import COPY, Rule

BEFORE, EACH_ROW, AFTER = PHASES = range(3)  # when in a step a loop runs
_TITLES = "before the rows", "for each row", "after the rows"
PER_ROW = ("row", "d_row")
# The driver fills the first cells of each row: where its numbers start in `data`, where its
# results go in `out`, and its weight in the mean.
DATA_START, OUT_START, SHARE = range(3)
_AXES = "ijklmnopqrstuvwxyz"
LINE = 8  # floats in a cache line. A long run of cells starts on one, so no vector straddles two

Shape = tuple[int, ...]


class Lookup(NamedTuple):
    """Adds `scale` times the number at `index` to an address. That number is below `limit`."""

    index: Access  # type: ignore[assignment]
    scale: int
    limit: int


class Access(NamedTuple):
    """The cell `space[start + steps[0]*i + steps[1]*j + ... + lookups]`."""

    space: str
    start: int
    steps: tuple[int, ...] = ()
    lookups: tuple[Lookup, ...] = ()

    def moves(self, axis: int) -> bool:
        return self.steps[axis] != 0 or self.jumps(axis)

    def jumps(self, axis: int) -> bool:
        """Whether a lookup changes along this axis, so that the cells may lie anywhere."""
        return bool(self.lookups) and any(lookup.index.moves(axis) for lookup in self.lookups)

    def is_contiguous(self, axis: int) -> bool:
        return self.steps[axis] == 1 and not self.jumps(axis)

    def span(self, shape: Shape) -> slice:
        """From the first to the last cell that it can touch."""
        low = high = self.start
        for step, size in (*zip(self.steps, shape), *(lookup[1:] for lookup in self.lookups)):
            if step < 0:
                low += step * (size - 1)
            else:
                high += step * (size - 1)
        return slice(low, high + 1)

    def is_dense(self, shape: Shape) -> bool:
        """Whether the axes along which it moves reach each cell of its span exactly once."""
        covered = 1
        for step, size in sorted(zip(map(abs, self.steps), shape)):
            if step and step != covered:
                return False
            covered *= size if step else 1
        return not self.lookups

    def changed(self, change: Callable[[Access], Access]) -> Access:
        """This access and those inside it, each passed through `change`."""
        if not self.lookups:
            return change(self)
        lookups = tuple(Lookup(index.changed(change), *rest) for index, *rest in self.lookups)
        return change(self._replace(lookups=lookups))

    def indices(self) -> Iterator[Access]:
        for lookup in self.lookups:
            yield lookup.index
            yield from lookup.index.indices()

    def __str__(self) -> str:
        terms = [*zip(self.steps, _AXES), *((scale, index) for index, scale, _ in self.lookups)]
        parts = [f"{x}" if step == 1 else f"{step}*{x}" for step, x in terms if step]
        parts = parts if parts and not self.start else [str(self.start), *parts]
        return f"{self.space}[{' + '.join(parts)}]"


def overlap(first: slice, second: slice) -> bool:
    """Whether two spans have a cell in common."""
    return bool(first.start < second.stop and second.start < first.stop)


class Statement(NamedTuple):
    """`target = formula(*sources)`, combined over any axis along which the target stays put."""

    target: Access
    formula: Formula
    sources: tuple[Access, ...]  # one for each of `formula.reads`
    accumulates: bool = False  # += in place of =
    combine: str = "sum"
    stored: bool = True  # if not, only later statements of the same loop need it

    @staticmethod
    def of(
        target: Access, formula: Formula, arguments: Sequence[Access], accumulates: bool = False
    ) -> Statement:
        return Statement(target, formula, tuple(arguments[k] for k in formula.reads), accumulates)

    def reads(self) -> Iterator[Access]:
        if self.accumulates:
            yield self.target
        yield from self.sources
        for access in (self.target, *self.sources):
            if access.lookups:
                yield from access.indices()


class Origin(NamedTuple):
    """The op that a forward loop came from, which is what differentiating it needs."""

    rule: Rule
    operands: tuple[Access, ...]
    needs_gradient: tuple[bool, ...]


class Loop(NamedTuple):
    phase: int
    shape: Shape  # the size of each axis, the outermost first
    statements: tuple[Statement, ...]  # a loop that reduces has only one
    exact: bool = False  # it must add in order, and round each product, as eager code does
    origin: Origin | None = None

    def accesses(self) -> list[Access]:
        return [x for statement in self.statements for x in (statement.target, *statement.reads())]

    def reduces(self, axis: int) -> bool:
        return not self.statements[0].target.moves(axis)

    def changed(self, shape: Shape, change: Callable[[Access], Access]) -> Loop:
        """The loop with another shape, and each access passed through `change`."""
        statements = tuple(
            Statement(s[0].changed(change), s[1], tuple(x.changed(change) for x in s[2]), *s[3:])
            for s in self.statements
        )
        return Loop(self.phase, shape, statements, self.exact)

    def __str__(self) -> str:
        axes = ", ".join(f"{name}<{size}" for name, size in zip(_AXES, self.shape))
        lines = []
        for target, formula, sources, accumulates, combine, stored in self.statements:
            text = formula.write(dict(zip(formula.reads, map(str, sources))))
            text = text[1:-1] if text[0] == "(" else text
            if any(map(self.reduces, range(len(self.shape)))):
                text = f"{combine}({text})"
            lines.append(f"{'' if stored else 'let '}{target} {'+' * accumulates}= {text}")
        head = f"for {axes}:" if axes else "once:"
        return f"{head} {lines[0]}" if len(lines) == 1 else "\n    ".join([head, *lines])


def copy_loop(phase: int, shape: Shape, target: Access, source: Access) -> Loop:
    return Loop(phase, shape, (Statement(target, COPY.value, (source,)),))


@dataclass
class Program:
    """For each shape of row, the loops of one step in the order of their phases."""

    is_mean: bool  # or else a map
    variants: list[list[Loop]] = field(default_factory=list)
    sizes: dict[str, int] = field(default_factory=dict)  # how many cells each space has
    table: list[int] = field(default_factory=list)
    # What the cells of `weights` and then those of `constants` hold: the place of one of the
    # tape's inputs, or a literal float.
    inputs: list[int | float] = field(default_factory=list)

    def marks(self) -> dict[str, bytearray]:
        """A byte of 0 for each cell of each space, for a pass to keep notes in."""
        return defaultdict(lambda: bytearray(max(self.sizes.values())))

    def __str__(self) -> str:
        lines = [", ".join(f"{space}: float[{size}]" for space, size in self.sizes.items())]
        for number, loops in enumerate(self.variants):
            lines += [f"## rows of shape {number}"] * (len(self.variants) > 1)
            for phase, group in groupby(loops, lambda loop: loop.phase):
                lines += f"# {_TITLES[phase]}", *map(str, group)
        return "\n".join(lines)
