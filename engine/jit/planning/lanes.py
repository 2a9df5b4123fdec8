"""Lanes: take rows a block at a time, with rows or features side by side, whichever is cheaper.

Until here a loop did one row. Now it gets an axis for the rows of a block. If the same cell of
all the rows is contiguous, a vector holds several rows, which suits narrow layers and long
batches. If each row's cells are contiguous, it holds several features, which suits a batch of 1.
"""

from collections.abc import Iterator
from heapq import nlargest
from math import ceil, prod
from typing import NamedTuple

from engine.jit.ir.loops import BEFORE, EACH_ROW, LINE, PER_ROW, Access, Loop, Program, copy_loop
from engine.jit.planning.tiles import Hardware, Tile, choose, power_of_2

_LARGEST_BLOCK = 32  # rows
_CACHE = 100_000  # floats. A block's values and gradients should fit the second-level cache
_SAMPLE = 32  # layouts are compared on this many of the largest loops
_LOOP_OVERHEAD, _ROW_OVERHEAD = 8, 3  # cycles


class Layout(NamedTuple):
    """Cell c of row r of a block is at `c * cell_step + r * row_step`."""

    rows: int
    cell_step: int
    row_step: int

    def size(self, cells: int) -> int:
        return self.rows * max(cells, self.row_step)

    def __str__(self) -> str:
        side_by_side = "features" if self.cell_step == 1 else "rows"
        return f"blocks of {self.rows} rows, with {side_by_side} side by side"


def priced_layouts(
    program: Program, rows: int, hardware: Hardware
) -> list[tuple[Layout, float, float]]:
    """Each layout for steps of so many rows, with a block's cost and the other loops' cost."""

    def cost(loops: list[Loop], layout: Layout) -> float:
        sample = nlargest(_SAMPLE, loops, key=lambda loop: prod(loop.shape))
        costs = [choose(add_rows(loop, layout), hardware, False).cost for loop in sample] or [0]
        return sum(costs) + costs[-1] * (len(loops) - len(sample)) + _LOOP_OVERHEAD * len(loops)

    inside = [loop for loop in program.variants[0] if loop.phase == EACH_ROW]
    outside = [loop for loop in program.variants[0] if loop.phase != EACH_ROW]
    layouts = list(dict.fromkeys(_layouts(program.sizes["row"], rows, hardware)))
    fixed = cost(outside, layouts[0])
    return [(x, cost(inside, x) + _ROW_OVERHEAD * x.rows, fixed) for x in layouts]


def _layouts(cells: int, rows: int, hardware: Hardware) -> Iterator[Layout]:
    most = max(_CACHE // (2 * cells), hardware.lanes)
    if rows > 1:
        yield Layout(size := min(hardware.lanes, power_of_2(rows)), size, 1)
    for vectors in range(2, hardware.registers // 8 + 1):
        if (size := vectors * hardware.lanes) < min(rows, most) + hardware.lanes:
            yield Layout(size, size, 1)
    # An odd number of cache lines apart, so that rows do not compete for one part of the cache.
    blocks = ceil(rows / min(most, _LARGEST_BLOCK))
    for size in 1, ceil(rows / blocks), ceil(rows / max(blocks, 2)):
        yield Layout(size, 1, (ceil(cells / LINE) | 1) * LINE)


def add_rows(loop: Loop, layout: Layout) -> Loop:
    """The loop for a whole block, with neighbouring axes joined where they can be."""
    if loop.phase == EACH_ROW and layout.rows > 1:
        place = 0 if layout.cell_step == 1 else len(loop.shape)

        def spread(access: Access) -> Access:
            scale, row_step = layout[1:] if access.space in PER_ROW else (1, 0)
            steps = [step * scale for step in access.steps]
            steps.insert(place, row_step)
            lookups = tuple(x._replace(scale=x.scale * scale) for x in access.lookups)
            return Access(access.space, access.start * scale, tuple(steps), lookups)

        loop = loop.changed((*loop.shape[:place], layout.rows, *loop.shape[place:]), spread)
    for inner in reversed(range(1, len(loop.shape))):
        size = loop.shape[inner]
        if all(x.steps[inner - 1] == x.steps[inner] * size for x in loop.accesses()):
            loop = _join_axes(loop, inner - 1)
    return loop


def _join_axes(loop: Loop, outer: int) -> Loop:
    shape = (*loop.shape[:outer], prod(loop.shape[outer : outer + 2]), *loop.shape[outer + 2 :])
    return loop.changed(shape, lambda x: x._replace(steps=x.steps[:outer] + x.steps[outer + 1 :]))


class Tiled(NamedTuple):
    loop: Loop
    tile: Tile

    def __str__(self) -> str:
        axis, width, counts = self.tile
        sizes = [f"{n}×{width}" if other == axis else str(n) for other, n in enumerate(counts)]
        return f"[tile {', '.join(sizes)}] {self.loop}"


def tile(loops: list[Loop], hardware: Hardware, shared: bool) -> tuple[list[Tiled], int]:
    """Each loop with its tile, after any copies that it needs; and the cells that those take."""
    result: list[Tiled] = []
    used = 0
    for loop in loops:
        choice = choose(loop, hardware, shared)
        for source in choice.transposed:
            assert choice.tile.axis is not None
            copy, loop, size = _transpose(loop, source, choice.tile.axis, used)
            result.append(Tiled(copy, choose(copy, hardware, False).tile))
            used += size
        result.append(Tiled(loop, choice.tile))
    return sorted(result, key=lambda tiled: tiled.loop.phase), used


def _transpose(loop: Loop, source: Access, axis: int, start: int) -> tuple[Loop, Loop, int]:
    """A copy of `source` that is contiguous along `axis`, the loop that reads it, and its size."""
    axes = [other for other in range(len(loop.shape)) if other != axis and source.moves(other)]
    steps = [0] * len(loop.shape)
    steps[axis], size = 1, ceil(loop.shape[axis] / LINE) * LINE
    for other in reversed(axes):
        steps[other], size = size, size * loop.shape[other]
    copied = Access("scratch", start, tuple(steps))
    axes.append(axis)
    ends = (x._replace(steps=tuple(x.steps[other] for other in axes)) for x in (copied, source))
    is_fixed = loop.phase == EACH_ROW and source.space not in PER_ROW  # the same for every block
    copy = copy_loop(BEFORE if is_fixed else loop.phase, tuple(loop.shape[x] for x in axes), *ends)
    return copy, loop.changed(loop.shape, lambda x: copied if x == source else x), size
