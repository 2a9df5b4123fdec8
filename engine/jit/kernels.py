"""The kernels: loops that do many alike instructions for one block of rows, as a table says."""

from contextlib import nullcontext
from functools import partial
from typing import Any

from engine.jit.emit import INT, POINTER, Code, Register, Variable
from engine.jit.plan import Plan, Shape
from engine.jit.terms import Formula, Node
from engine.jit.vectormath import evaluate

_CALLS_PER_FUNCTION = 64  # LLVM's time grows faster than the length of a function


class Kernel:
    """Each public method writes the body of one kind of kernel."""

    def __init__(self, module: Any, name: str, shape: Shape, inline: bool) -> None:
        self.code = Code(module, name, [POINTER] * 4 + [INT] * 2, inline)
        self.work, self.weights, self.gradient, self.table = self.code.arguments[:4]
        self.count, self.size = self.code.arguments[4:]
        for pointer in self.code.function.args[:4]:
            pointer.add_attribute("noalias")
        self.lanes, self.rows = shape.lanes, shape.rows
        self.vectors = range(0, 8 * shape.rows, 8 * shape.lanes)  # their offsets in a slot

    def map(self, formula: Formula, unrolled: bool) -> None:
        """For each of `count`, the table has the formula's operands and then its result."""
        kinds = [node[0] for node in formula.nodes if node[0] in ("uniform", "varying")]

        def source(offset: Register | int, node: Node) -> Register:
            pointer = operands[node[1]]
            return pointer.load() if node[0] == "uniform" else pointer.at(offset).load(self.lanes)

        with self.code.loop(self.count) as item:
            entries = self.table.at(item * (4 * (len(kinds) + 1)))
            operands = [
                (self.weights if kind == "uniform" else self.work).at(entries.entry(place))
                for place, kind in enumerate(kinds)
            ]
            out = self.work.at(entries.entry(len(kinds)))
            each_vector = self.code.loop(self.vectors.stop, self.vectors.step)
            with nullcontext(0) if unrolled else each_vector as looped:
                offsets: Any = self.vectors if unrolled else [looped]
                results = [evaluate(self.code, formula, partial(source, at))[0] for at in offsets]
                for offset, result in zip(offsets, results):
                    out.at(offset).store(result.spread(self.lanes))

    def sums(self, height: int, as_eager: bool) -> None:
        """The table has `size` operands; then for each of `count` tiles, weights and results."""
        with self.code.loop(self.count) as tile:
            entries = self.table.at((self.size + tile * (self.size + 1) * height) * 4)
            zero = self.code.floats(0.0, self.lanes)
            totals = [[Variable(zero) for _ in self.vectors] for _ in range(height)]
            with self.code.loop(self.size) as term:
                slot = self.work.at(self.table.entry(term))
                xs = [slot.at(offset).load(self.lanes) for offset in self.vectors]
                for place, row in enumerate(totals):
                    weight = self.weights.at(entries.entry(term * height + place)).load()
                    w = weight.spread(self.lanes)
                    for total, x in zip(row, xs):
                        so_far = total.get()
                        total.set(so_far + w * x if as_eager else w.intrinsic("fmuladd", x, so_far))
            for place, row in enumerate(totals):
                slot = self.work.at(entries.entry(self.size * height + place))
                for total, offset in zip(row, self.vectors):
                    slot.at(offset).store(total.get())

    def outer(self, height: int, width: int) -> None:
        """Add each y × each x of `count` tiles over the rows, to the gradient from place `size`."""
        with self.code.loop(self.count) as tile:
            entries = self.table.at(tile * (4 * (height + width)))
            slots = [self.work.at(entries.entry(place)) for place in range(height + width)]
            totals: list[Register] = []
            for offset in self.vectors:
                terms = [slot.at(offset).load(self.lanes) for slot in slots]
                pairs = [(y, x) for y in terms[:height] for x in terms[height:]]
                if totals:
                    totals = [y.intrinsic("fmuladd", x, t) for (y, x), t in zip(pairs, totals)]
                else:
                    totals = [y * x for y, x in pairs]
            # Each round adds neighbouring lanes and packs two vectors into one.
            evens, odds = (range(start, 2 * self.lanes, 2) for start in (0, 1))
            while len(totals) * self.lanes > height * width:
                halves = zip(totals[::2], totals[1::2])
                totals = [a.shuffle(b, evens) + a.shuffle(b, odds) for a, b in halves]
            cells = self.gradient.at((self.size + tile * (height * width)) * 8)
            for place, total in enumerate(totals):
                cells.at(8 * self.lanes * place).add(total)

    def gather(self) -> None:
        self._lookup(lambda number, place: number.store(self.weights.at(place).load()))

    def scatter(self) -> None:
        self._lookup(lambda number, place: self.gradient.at(place).add(number.load()))

    def _lookup(self, move: Any) -> None:
        """The table has an index, `count` terms, and for each value of the index their inputs."""
        with self.code.loop(8 * self.rows, 8) as row:
            work = self.work.at(row)
            index = work.at(self.table.entry(0)).load().convert("fptosi", INT)
            places = self.table.at((1 + (index + 1) * self.count) * 4)
            with self.code.loop(self.count) as item:
                move(work.at(self.table.entry(item + 1)), places.entry(item))


def emit_block(code: Code, plan: Plan, memory: list[Register], inline: bool) -> None:
    """Call the plan's kernels on `memory`: the work, weights and gradient arrays."""
    kernels = {}
    for name, *options in dict.fromkeys(call.kernel for call in plan.calls):
        kernel = Kernel(code.module, name, plan.shape, inline)
        getattr(kernel, name)(*options)
        kernels[name, *options] = kernel.code.leave()
    tables = code.table(plan.tables.tobytes())
    for start in range(0, len(plan.calls), _CALLS_PER_FUNCTION):
        part = Code(code.module, "calls", [POINTER] * 4, inline)
        *arrays, table = part.arguments
        for call in plan.calls[start : start + _CALLS_PER_FUNCTION]:
            part.call(
                kernels[call.kernel], *arrays, table.at(4 * call.table), call.count, call.size
            )
        code.call(part.leave(), *memory, tables)
