"""Vectorise: give each node a cell in memory, and make one loop of each batch of nodes.

A batch's results get cells side by side. Its operands are then lists of cells, and wherever those
are evenly spaced they are axes of the loop. That is how dots that share vectors become a matrix
product. Cells that follow no pattern are listed in a table.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.jit.ir import loops
from engine.jit.ir.formulas import trace
from engine.jit.ir.loops import LINE, Access, Lookup, Loop, Origin, Program, Shape, Statement
from engine.jit.ir.rules import COPY, PRODUCT, Rule
from engine.jit.ir.tape import BIAS, Tape, Variant
from engine.jit.passes.batches import CONSTANTS, SPACES, STEP, WEIGHTS, Batches

Cells = NDArray[np.int64]


def _not_nan(x: Any) -> list[Any]:
    x.tracer.failures.append(x != x)
    return [x]


_CHECKED_COPY = replace(COPY, value=trace(_not_nan, 1))


class Operand(NamedTuple):
    """One operand of all the nodes of a batch."""

    space: str
    cells: Cells
    needs_gradient: bool = False
    step: int = 0  # for a vector, whose first elements those cells are


def vectorise(tape: Tape, wanted: bytes, mean: bool, has_nan: bool) -> Program:
    """The forward pass. `wanted` has a 1 for each input that needs a gradient."""
    builder = _Builder(tape, wanted, mean, has_nan)
    for variant in tape.variants:
        builder.add_variant(variant)
    return builder.program


class _Builder:
    def __init__(self, tape: Tape, wanted: bytes, mean: bool, has_nan: bool) -> None:
        self.tape, self.has_nan, self.program = tape, has_nan, Program(mean)
        self.batches = batches = Batches(tape, wanted)
        self.space, self.home = np.array(batches.space), np.array(batches.home)
        self.needs_gradient = np.array(batches.needs_gradient)
        self.cell = np.zeros(len(tape.nodes), np.int64)
        self.groups = list(map(np.array, batches.groups))
        self._tables: dict[bytes, int] = {}
        self._place_inputs()

    def _place_inputs(self) -> None:
        """Lay each matrix out column by column, so that its outputs are contiguous."""
        nodes, matrices, others = self.tape.nodes, [], []
        for group in self.batches.groups:
            for column in zip(*map(self.batches.operands, group)):
                if nodes[column[0]][0] != "vector":
                    others.append(np.array(column))
                elif self.space[column[0]] < STEP:
                    rows = np.array([nodes[row][1] for row in dict.fromkeys(column)])
                    matrices.append(rows if nodes[group[0]][0] in ("dot", "take") else rows.T)
        matrices.sort(key=lambda matrix: len(matrix) % LINE != 0)  # these keep the alignment
        uses = [matrix.T.ravel() for matrix in matrices] + others + [np.arange(len(nodes))]
        used = self.home[np.concatenate(uses)]
        used = used[np.sort(np.unique(used, return_index=True)[1])]
        is_source = np.array([not operands for _, operands, _ in nodes])
        places = self.tape.places()
        for space in WEIGHTS, CONSTANTS:
            inputs = used[(self.space[used] == space) & is_source[used]]
            self.cell[inputs] = np.arange(len(inputs))
            self.program.sizes[SPACES[space]] = len(inputs)
            self.program.inputs += [
                places[x] if x in places else float.fromhex(nodes[x][2]) for x in inputs.tolist()
            ]

    def add_variant(self, variant: Variant) -> None:
        self.loops: list[Loop] = []
        self.used = {"step": 0, "row": loops.SHARE + 1}
        is_needed = np.zeros(len(self.cell), bool)
        is_needed[list(self.tape.needed_by(variant))] = True
        for group in self.groups:
            if len(batch := group[is_needed[group]]):
                self._add_batch(batch, variant)
        if variant.results:
            self._add_results(variant.results)
        self.program.variants.append(sorted(self.loops, key=lambda loop: loop.phase))
        for space, size in self.used.items():
            self.program.sizes[space] = max(self.program.sizes.get(space, 0), size)

    def _add_results(self, nodes: tuple[int, ...]) -> None:
        results = self._vectors(np.array([nodes]))
        if self.program.is_mean:
            share, loss = Operand("row", np.array([loops.SHARE])), Operand("loss", np.array([0]))
            self._add(PRODUCT, loss, [results, share], accumulates=True)
        else:
            target = Access("out", 0, (1,), (Lookup(Access("row", loops.OUT_START, (0,)), 1, 1),))
            source = Access(results.space, int(results.cells[0]), (results.step,))
            self.loops.append(loops.copy_loop(loops.EACH_ROW, (len(nodes),), target, source))

    def _add_batch(self, batch: Cells, variant: Variant) -> None:
        nodes = self.tape.nodes
        kind, _, detail = nodes[batch[0]]
        operands = list(map(self._operand, zip(*map(self.batches.operands, batch.tolist()))))
        out = self._allocate(int(self.space[batch[0]]), len(batch))
        self.cell[batch] = out.cells
        if kind == "column":
            starts = [0, *accumulate(variant.widths)]
            places = [starts[column] + place for column, place in (nodes[x][2] for x in batch)]
            start = Operand("row", np.full(len(batch), loops.DATA_START))
            rule = _CHECKED_COPY if self.has_nan else COPY
            self._add(rule, out, [Operand("data", np.array(places), step=1)], index=(start, 1))
            return
        if kind == "apply":
            self._add(detail, out, operands)
            return
        length = len(nodes[nodes[batch[0]][1][0]][1])
        if kind == "take":
            self._add(COPY, out, operands[:1], index=(operands[1], length))
            return
        factors = 2 if kind == "dot" else 1
        vectors, extra = operands[:factors], operands[factors:]
        if has_start := bool(extra) and detail != BIAS:
            self._add(COPY, out, extra)
        rule, combine = (PRODUCT, "sum") if kind == "dot" else (COPY, kind)
        self._add(rule, out, vectors, length, accumulates=has_start, combine=combine)
        if detail == BIAS:
            self._add(COPY, out, extra, accumulates=True)

    def _operand(self, nodes: tuple[int, ...]) -> Operand:
        first = nodes[0]
        if self.tape.nodes[first][0] != "vector":
            cells = self.cell[self.home[list(nodes)]]
            return Operand(SPACES[self.space[first]], cells, bool(self.needs_gradient[first]))
        distinct = {vector: place for place, vector in enumerate(dict.fromkeys(nodes))}
        found = self._vectors(np.array([self.tape.nodes[vector][1] for vector in distinct]))
        return found._replace(cells=found.cells[list(map(distinct.__getitem__, nodes))])

    def _vectors(self, elements: Cells) -> Operand:
        """Where these vectors lie. Unless all are evenly spaced alike, they are copied first."""
        cells, needs = self.cell[self.home[elements]], self.needs_gradient[elements]
        sorts = 2 * self.space[elements] + needs
        step = int(cells[0, 1] - cells[0, 0]) if cells.shape[1] > 1 else 1
        if (sorts == sorts[0, 0]).all() and (cells[:, 1:] - cells[:, :-1] == step).all():
            return Operand(SPACES[sorts[0, 0] // 2], cells[:, 0], bool(needs[0, 0]), step)
        copy = self._allocate(max(int(sorts.max()) // 2, STEP), cells.size)
        for sort in np.unique(sorts).tolist():
            part = (sorts == sort).ravel()
            source = Operand(SPACES[sort // 2], cells.ravel()[part], bool(sort % 2))
            self._add(COPY, copy._replace(cells=copy.cells[part]), [source])
        return Operand(copy.space, copy.cells[:: cells.shape[1]], bool(needs.any()), 1)

    def _allocate(self, space: int, count: int) -> Operand:
        start = self.used[SPACES[space]]
        start += -start % LINE if count >= LINE and not count % LINE else 0
        self.used[SPACES[space]] = start + count
        return Operand(SPACES[space], np.arange(start, start + count))

    def _add(
        self,
        rule: Rule,
        out: Operand,
        operands: Sequence[Operand],
        length: int = 1,
        index: tuple[Operand, int] | None = None,
        **how: Any,
    ) -> None:
        """Add the loop `out = rule(*operands)`.

        It runs along vectors of this `length`, or picks from the first vector at an `index`.
        """
        everything = [out, *operands, *(index[:1] if index else ())]
        shape, (target, *arguments) = self._find_axes(everything)
        if index:
            lookups = (*arguments[0].lookups, Lookup(arguments.pop(), operands[0].step, index[1]))
            if operands[0].step:  # or else all the items are one cell
                arguments[0] = arguments[0]._replace(lookups=lookups)
        if length > 1:
            shape = (*shape, length)
            target, *arguments = map(_with_axis, [target, *arguments], [x.step for x in everything])
        phase = loops.BEFORE if out.space == "step" else loops.EACH_ROW
        statement = Statement.of(target, rule.value, arguments)._replace(**how)
        needs = tuple(x.needs_gradient and passes for x, passes in zip(operands, rule.passes))
        origin = Origin(rule, tuple(arguments), needs)
        self.loops.append(Loop(phase, shape, (statement,), out.space != "loss", origin))

    def _find_axes(self, operands: Sequence[Operand]) -> tuple[Shape, list[Access]]:
        """Find axes from the inside out: the longest runs in which all cells are evenly spaced."""
        cells = np.array([operand.cells for operand in operands])
        shape: Shape = ()
        accesses = [Access(x.space, start) for x, start in zip(operands, cells[:, 0].tolist())]
        while (count := cells.shape[1]) > 1:
            gaps = cells[:, 1:] - cells[:, :-1]
            uneven, steps = gaps != gaps[:, :1], gaps[:, 0].tolist()
            run = int(np.gcd.reduce(np.flatnonzero(uneven.any(0)) + 1, initial=count))
            for place, access in enumerate(accesses):
                accesses[place] = access._replace(steps=(steps[place], *access.steps))
                if run == 1 and uneven[place].any():
                    accesses[place] = self._listed(access, cells[place])
            run = count if run == 1 else run
            shape, cells = (run, *shape), cells[:, ::run]
        return shape, accesses

    def _listed(self, access: Access, cells: Cells) -> Access:
        """The access with a new outermost axis, along which it reads its cells from a table."""
        first, table = int(cells.min()), self.program.table
        start = self._tables.setdefault((cells - first).tobytes(), len(table))
        if start == len(table):
            table += (cells - first).tolist()
        index = Access("table", start, (1, *[0] * len(access.steps)))
        lookup = Lookup(index, 1, int(cells.max()) - first + 1)
        return Access(access.space, first, (0, *access.steps), (lookup,))


def _with_axis(access: Access, step: int) -> Access:
    """The access with a new innermost axis."""
    padded = access.changed(lambda part: part._replace(steps=(*part.steps, 0)))
    return padded._replace(steps=(*access.steps, step))
