"""Planning: give each term a place in memory, and make one call of a kernel from alike ones.

Rows are taken a block at a time. A varying term has a slot in the *work* array, with a number for
each row of the block. A uniform one has a place in the *weights* array, and its gradient the same
place in the *gradient* array. Kernels find both through tables of byte offsets, so code size
depends on how many kinds of instruction there are, and not on how many of each.
"""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any, NamedTuple

from engine.jit.fuse import LOSS, Fused, Map, Sum
from engine.jit.terms import Formula

_SLOW = {"/": 6, "sqrt": 10, "exp": 20, "log": 30, "tanh": 30, "**": 600, "sin": 30, "cos": 30}


class Shape(NamedTuple):
    """A block is `vectors` vectors of `lanes` rows, on a processor with that many `registers`."""

    lanes: int
    registers: int
    vectors: int

    @property
    def rows(self) -> int:
        return self.lanes * self.vectors


class Call(NamedTuple):
    kernel: tuple[Any, ...]  # the name of a function in kernels.py, and its fixed arguments
    table: int  # where its table starts in `Plan.tables`
    count: int  # type: ignore[assignment]
    size: int = 0


class Plan:
    def __init__(self, fused: Fused, wanted: Iterable[int], shape: Shape) -> None:
        self.shape, self._fused = shape, fused
        self.tables = array("i")
        self.calls: list[Call] = []
        self.cost = 50  # roughly, the vector instructions for a block
        self.slots: dict[int, int] = {}
        self.places: dict[int, int] = {}  # of inputs, and of the loss
        self.literals: dict[float, int] = {}
        self.copies: list[int] = []  # offsets in pairs: an input's gradient, and a further share
        self.size = 0

        # The inputs with gradients come first, in the order in which `outer` produces those.
        products = self._tile_products()
        for key in sorted(wanted):
            self._place(self.places, key)
        self.size = self.moving = _round_up(self.size, shape.lanes)

        self._add_instructions()
        self._add_scatters()
        for kernel, table, count, first in products:
            self._call(kernel, table, count, first, cost=count * 16 * (shape.vectors + 2))
        self.results = list(map(self._slot, fused.results))
        self.seed = self._slot(fused.seed)
        self.filled = {self._slot(fused.one): 1.0, self._slot(fused.zero): 0.0}
        sources = [(fused.nodes[term], offset) for term, offset in self.slots.items()]
        self.columns = [(8 * node[1], offset) for node, offset in sources if node[0] == "column"]
        self.size = _round_up(self.size, 16)
        self.work_size = len(self.slots) * shape.rows
        del self._fused, self.slots

    def _slot(self, term: int) -> int:
        return self.slots.setdefault(term, 8 * self.shape.rows * len(self.slots))

    def _place(self, places: dict[Any, int], key: Any) -> int:
        if key not in places:
            places[key] = self.size
            self.size += 1
        return 8 * places[key]

    def _offset(self, term: int) -> int:
        name, key, *_ = self._fused.nodes[term] + (None,)
        if name == "input":
            return self._place(self.places, key)
        if name == "literal":
            return self._place(self.literals, float.fromhex(key))
        return self._slot(term)

    def _call(
        self, kernel: tuple[Any, ...], table: Iterable[int], count: int, size: int = 0, *, cost: int
    ) -> None:
        self.calls.append(Call(kernel, len(self.tables), count, size))
        self.tables.extend(table)
        self.cost += 10 + cost

    def _add_instructions(self) -> None:
        """Instructions equally far from the sources do not need each other, so they can share."""
        depths: dict[int, int] = {}
        batches: dict[tuple[Any, ...], list[int]] = defaultdict(list)
        instructions: dict[int, Any] = self._fused.instructions
        for term, it in instructions.items():
            depths[term] = 1 + max((depths.get(operand, 0) for operand in it.operands), default=0)
            if isinstance(it, Map):
                batches[depths[term], "map", it.formula].append(term)
            elif isinstance(it, Sum):
                batches[depths[term], "sums", it.operands, it.as_eager].append(term)
            else:
                batches[depths[term], "take", it.operands[0], len(it.table)].append(term)
        for (_, kind, *shared), terms in sorted(batches.items(), key=lambda batch: batch[0][0]):
            if kind == "map":
                self._add_maps(shared[0], {term: instructions[term].operands for term in terms})
            elif kind == "sums":
                self._add_sums(*shared, {term: instructions[term].weights for term in terms})  # type: ignore[call-arg]
            else:
                self._add_lookups("gather", [(term, term) for term in terms])

    def _add_maps(self, formula: Formula, operands: dict[int, Sequence[int]]) -> None:
        table = [self._offset(term) for out, terms in operands.items() for term in (*terms, out)]
        work = sum(_SLOW.get(node[0], 1) for node in formula.nodes)
        cost = len(operands) * work * self.shape.vectors
        self._call(("map", formula, work < 24), table, len(operands), cost=cost)

    def _add_sums(
        self, operands: Sequence[int], as_eager: bool, weights: dict[int, Sequence[int]]
    ) -> None:
        """Sums of the same operands are a matrix product, done in tiles that fill the registers."""
        vectors, outs = self.shape.vectors, list(weights)
        tallest = min((self.shape.registers - 2) // vectors - 1, 8)
        tiles = -(-len(outs) // tallest)
        short, taller = divmod(len(outs), tiles)
        for height, count in (short + 1, taller), (short, tiles - taller):
            table = list(map(self._slot, operands))
            for _ in range(count):
                tile, outs = outs[:height], outs[height:]
                table += map(self._offset, chain(*zip(*map(weights.__getitem__, tile))))
                table += map(self._slot, tile)
            if count:
                cost = count * height * len(operands) * vectors
                self._call(("sums", height, as_eager), table, count, len(operands), cost=cost)

    def _add_lookups(self, kernel: str, pairs: list[tuple[int, int]]) -> None:
        """Takes that share an index, each with the term that it fills or whose gradient it is."""
        takes = [self._fused.nodes[take] for take, _ in pairs]
        table = [self._slot(takes[0][1]), *(self._slot(term) for _, term in pairs)]
        table += [
            self._place(self.places, key) for row in zip(*(t[2] for t in takes)) for key in row
        ]
        self._call((kernel,), table, len(pairs), cost=3 * len(pairs) * self.shape.rows)

    def _add_scatters(self) -> None:
        batches = defaultdict(list)
        for take, gradient in self._fused.scatters:
            _, index, table = self._fused.nodes[take]
            batches[index, len(table)].append((take, gradient))
        for pairs in batches.values():
            self._add_lookups("scatter", pairs)

    def _tile_products(self) -> list[tuple[tuple[Any, ...], list[int], int, int]]:
        """The gradients of a layer's weights are each of its outputs' times each of its inputs."""
        rows: dict[int, list[tuple[int, int]]] = defaultdict(list)
        for target, x, y in self._fused.products:
            rows[y].append((x, target))
        matrices: dict[tuple[int, ...], dict[int, tuple[int, ...]]] = defaultdict(dict)
        for y, row in rows.items():
            xs, targets = zip(*row)
            matrices[xs][y] = targets

        calls = []
        for xs, matrix in matrices.items():
            height, width = self._best_tile(len(matrix), len(xs))
            ys, zero = list(matrix), self._fused.zero
            table, first = list[int](), self.size
            for top in range(0, len(ys), height):
                for left in range(0, len(xs), width):
                    tile_ys, tile_xs = ys[top : top + height], xs[left : left + width]
                    table += map(self._slot, [*tile_ys, *[zero] * (height - len(tile_ys))])
                    table += map(self._slot, [*tile_xs, *[zero] * (width - len(tile_xs))])
                    for down, y in enumerate(tile_ys):
                        for across, target in enumerate(matrix[y][left : left + width]):
                            cell = self.size + down * width + across
                            if self.places.setdefault(target, cell) != cell:
                                self.copies += 8 * self.places[target], 8 * cell
                    self.size += height * width
            calls.append((("outer", height, width), table, len(table) // (height + width), first))
        return calls

    def _best_tile(self, ys: int, xs: int) -> tuple[int, int]:
        def cost(tile: tuple[int, int]) -> int:
            height, width = tile
            padded = _round_up(ys, height) * _round_up(xs, width)
            return padded + padded // height + padded // width

        cells = {self.shape.lanes, self.shape.registers // 2}
        return min(
            ((h, n // h) for n in sorted(cells) for h in (1, 2, 4, 8, 16) if h <= n), key=cost
        )

    @property
    def loss(self) -> int:
        return self.places[LOSS]


def _round_up(number: int, multiple: int) -> int:
    return -(-number // multiple) * multiple
