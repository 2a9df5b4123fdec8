"""Running a plan's loops in order: written out one by one, or as calls of shared kernels.

A short plan is written out, with all its numbers built in. A long one, such as a transformer on
rows of many lengths, would keep LLVM busy for seconds. So loops with one template share a kernel,
and the plan becomes data: a list of kernel numbers, each followed by its arguments.
"""

from collections import defaultdict
from math import gcd
from typing import Any

from engine.jit.emitting.code import FLOATS, INT, INTS, Code, Module, Register
from engine.jit.emitting.kernels import Kernel, make_template
from engine.jit.ir.loops import PHASES, Loop
from engine.jit.planning.plan import Plan
from engine.jit.planning.tiles import Tile

# The arrays that loops work on. Each space is a part of one of them.
ARRAYS = dict.fromkeys(["work", "weights", "gradient", "data", "out"], FLOATS) | {"table": "i32*"}
_END = -1  # of a phase's calls


def spaces_in(arrays: list[Register], plan: Plan) -> dict[str, Register]:
    work, weights, gradient, data, out, table = arrays
    spaces = {"weights": weights, "constants": weights.at(plan.weights), "d_weights": gradient}
    spaces |= {"loss": gradient.at(plan.weights), "data": data, "out": out, "table": table}
    start = 0
    for space, size in plan.work_spaces().items():
        spaces[space], start = work.at(start), start + size
    return spaces


class Calls:
    """`data` starts with where the calls of each phase of each variant begin in it."""

    def __init__(self, module: Module, plan: Plan) -> None:
        self.plan, self.data = plan, list[int]()
        if plan.shares_code:
            self._share(module)

    def write_phase(
        self, code: Code, arrays: list[Register], calls: Register, variant: Any, phase: int
    ) -> None:
        if self.plan.shares_code:
            start = calls.at(variant * len(PHASES) + phase).load()
            code.call("dispatch", [*arrays, calls.at(start)])
            return
        spaces = spaces_in(arrays, self.plan)
        for number, loops in enumerate(self.plan.variants):
            with code.when(code.alike(variant)[0] == number):
                for loop, tile in loops:
                    if loop.phase == phase:
                        template, numbers = make_template(loop)
                        Kernel(code, spaces, template, tile, numbers, numbers).write()

    def _share(self, module: Module) -> None:
        uses: dict[tuple[Loop, Tile], list[list[int]]] = defaultdict(list)
        phases: list[list[list[int]]] = []
        for loops in self.plan.variants:
            phases += [[] for _ in PHASES]
            for loop, tile in loops:
                template, numbers = make_template(loop)
                uses[template, tile].append(numbers)
                phases[loop.phase - len(PHASES)].append(numbers)
        lengths = []
        for kernel, ((template, tile), calls) in enumerate(uses.items()):
            code = Code(module, f"kernel{kernel}", ARRAYS | {"call": INTS})
            varying = self._write_kernel(code, template, tile, calls)
            for numbers in calls:
                numbers[:] = [kernel, *(numbers[place] for place in varying)]
            lengths.append(1 + len(varying))
        self.data = [0] * len(phases)
        for place, calls in enumerate(phases):
            self.data[place] = len(self.data)
            self.data += [*(number for numbers in calls for number in numbers), _END]
        _write_dispatch(Code(module, "dispatch", ARRAYS | {"calls": INTS}), lengths)

    def _write_kernel(
        self, code: Code, template: Loop, tile: Tile, calls: list[list[int]]
    ) -> list[int]:
        """A number that all calls agree on is built in. Gives the places of the others."""
        *arrays, call = code.arguments
        columns = list(zip(*calls))
        varying = [place for place, column in enumerate(columns) if len(set(column)) > 1]
        arguments: list[Any] = list(calls[0])
        for offset, place in enumerate(varying, 1):
            arguments[place] = call.at(offset).load()
        divisors = [gcd(*column) for column in columns]
        Kernel(code, spaces_in(arrays, self.plan), template, tile, arguments, divisors).write()
        code.leave()
        return varying


def _write_dispatch(code: Code, lengths: list[int]) -> None:
    *arrays, calls = code.arguments
    position = [code.constant(0, INT)]
    with code.loop(0, 1 << 62, carried=position):
        call = calls.at(position[0])
        cases, done, end = [code.label() for _ in lengths], code.label(), code.label()
        choices = " ".join(f"i64 {kernel}, label %{case}" for kernel, case in enumerate(cases))
        code.line(f"switch {call.load()}, label %{end} [{choices}]")
        code.enter(end)
        code.leave()
        for kernel, case in enumerate(cases):
            code.enter(case)
            code.call(f"kernel{kernel}", [*arrays, call])
            code.line(f"br label %{done}")
        code.enter(done)
        choices = ", ".join(f"[{length}, %{case}]" for length, case in zip(lengths, cases))
        position[0] += code.add(INT, 1, f"phi i64 {choices}")
    code.leave()
