"""The plan: the finished loops, and how a step's rows are shared out among threads."""

from dataclasses import dataclass, field
from itertools import chain
from math import ceil

from engine.jit.ir.loops import LINE, Program
from engine.jit.planning.lanes import Layout, Tiled
from engine.jit.planning.tiles import power_of_2

_HAND_OVER = 10_000  # cycles of work that pay for handing it to another core...
_PER_WEIGHT = 1.5  # ...and more for each gradient cell that has to be added up afterwards
_MOST_SHARDS = 16
_MOST_UNSHARED = 120  # loops. More than this share their code, so that compiling stays quick


@dataclass
class Plan:
    """A step's rows are cut into shards, each with a gradient of its own, and those into blocks."""

    program: Program
    layout: Layout
    block_cost: float  # cycles, roughly
    fixed_cost: float  # of the loops before and after the rows
    one_block: bool = False  # in each shard, so its first write to a gradient need not add
    variants: list[list[Tiled]] = field(default_factory=list)
    updates: list[Tiled] = field(default_factory=list)  # their results go to the optimiser's rule
    scratch: int = 0  # cells for transposed copies

    @property
    def shares_code(self) -> bool:
        return sum(map(len, self.program.variants)) > _MOST_UNSHARED

    @property
    def weights(self) -> int:
        return self.program.sizes["weights"]

    @property
    def gradient_size(self) -> int:
        """A shard's gradient is followed by its loss."""
        return ceil((self.weights + 1) / LINE) * LINE

    def work_spaces(self) -> dict[str, int]:
        """The sizes of the spaces that each thread has to itself."""
        step, row = self.program.sizes["step"], self.layout.size(self.program.sizes["row"])
        sizes = {"step": step, "d_step": step, "row": row, "d_row": row, "scratch": self.scratch}
        return {space: ceil(size / LINE) * LINE for space, size in sizes.items()}

    def blocks(self, rows: int) -> int:
        return ceil(rows / self.layout.rows)

    def cost(self, rows: int) -> float:
        return self.blocks(rows) * self.block_cost + self.fixed_cost + self.weights

    @property
    def _overhead(self) -> float:
        """Of one more shard."""
        return _HAND_OVER + _PER_WEIGHT * self.weights + 2 * self.fixed_cost

    def duration(self, rows: int) -> float:
        """Cycles for the rows of one shape in a step, if a second core helps wherever it pays."""
        size, is_ragged = self.layout.rows, len(self.program.variants) > 1
        # Of ragged rows, the number of each shape varies, so the last block is half full.
        blocks = (rows + (size - 1) / 2) / size if is_ragged else self.blocks(rows)
        alone = blocks * self.block_cost
        if is_ragged or self.shards(rows) == 1:
            return alone
        return min(alone, ceil(blocks / 2) * self.block_cost + self._overhead)

    def shards(self, rows: int) -> int:
        """A number that depends on the work alone, so that the order of all sums does too."""
        blocks = self.blocks(rows)
        if self.one_block:
            return blocks
        # More shards shorten the work but lengthen the adding up. A square root balances the two.
        most = min(
            int((2 * blocks * self.block_cost / self._overhead) ** 0.5), blocks, _MOST_SHARDS
        )
        return power_of_2(max(most, 1) + 1) // 2  # which shares out evenly among 2, 4 or 8 cores

    def __str__(self) -> str:
        return "\n".join(map(str, [f"# {self.layout}", *chain(*self.variants), *self.updates]))
