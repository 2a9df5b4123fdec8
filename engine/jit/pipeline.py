"""The whole compiler in one function: from a tape to machine code."""

from collections.abc import Callable
from math import ceil
from typing import NamedTuple

from engine.jit.emitting.driver import emit
from engine.jit.emitting.update import Update
from engine.jit.ir.loops import Loop
from engine.jit.ir.tape import Tape
from engine.jit.passes.differentiate import differentiate
from engine.jit.passes.fuse import fuse
from engine.jit.passes.hoist import hoist
from engine.jit.passes.memory import initialise, prune
from engine.jit.passes.simplify import simplify
from engine.jit.passes.vectorise import vectorise
from engine.jit.planning import lanes
from engine.jit.planning.plan import Plan
from engine.jit.planning.tiles import Hardware
from engine.jit.planning.updates import plan_updates
from engine.jit.running.llvm import Processor, compile_source
from engine.jit.running.machine import Machine


class Options(NamedTuple):
    """All that machine code depends on, besides the tape."""

    processor: Processor
    rows: int  # in a step. With no `update`, this is only a guide, and the code takes any number
    wanted: bytes | None  # 1 for each input to differentiate the mean by. None for `map`
    has_nan: bool
    update: Update | None


def compile_tape(
    tape: Tape, options: Options, show: Callable[[str, object], object] = lambda name, stage: None
) -> Machine:
    """`show` is handed each stage, and every stage prints."""
    hardware = Hardware(options.processor.lanes, options.processor.registers)
    rows = ceil(options.rows / len(tape.variants))  # of each shape

    def apply(name: str, change: Callable[[list[Loop]], list[Loop]]) -> None:
        program.variants = list(map(change, program.variants))
        show(name, program)

    show("record", tape)
    show("simplify", tape := simplify(tape))
    show("hoist", tape := hoist(tape, rows))
    program = vectorise(tape, options.wanted or b"", options.wanted is not None, options.has_nan)
    show("vectorise", program)
    apply("differentiate", lambda loops: differentiate(loops, program))
    apply("memory", lambda loops: prune(initialise(loops, program, ["d_step", "d_row"]), program))
    apply("fuse", lambda loops: prune(fuse(loops), program))

    plans = [Plan(program, *layout) for layout in lanes.priced_layouts(program, rows, hardware)]
    plan = min(plans, key=lambda plan: plan.duration(rows))
    apply("lanes", lambda loops: [lanes.add_rows(loop, plan.layout) for loop in loops])
    if options.update and rows == options.rows and plan.shards(rows) == plan.blocks(rows):
        plan.one_block = True
        apply("lanes", lambda loops: initialise(loops, program, ["d_weights"], one_block=True))
    for loops in program.variants:
        tiled, scratch = lanes.tile(loops, hardware, plan.shares_code)
        plan.variants.append(tiled)
        plan.scratch = max(plan.scratch, scratch)
    if options.update:
        is_simple = plan.blocks(rows) == len(tape.variants) == 1 and not plan.shares_code
        plan_updates(plan, hardware, can_wait=is_simple and not options.update.clips)
    show("tiles", plan)

    source, calls = emit(plan, hardware.lanes, options.update)
    show("emit", source)
    return Machine(plan, calls, compile_source(source, options.processor))
