"""The loops around the kernels: over steps, over a step's shards, and over a shard's blocks.

Threads claim shards by ticket, and the shards' gradients are added in a fixed order, so it does
not matter which thread took which.
"""

import os
from collections.abc import Callable
from typing import Any, NamedTuple

from engine.jit.emitting.calls import Calls, spaces_in
from engine.jit.emitting.code import FLOAT, FLOATS, INT, INTS, Code, Module, Register
from engine.jit.emitting.update import FIRST_STEP, ROW_SHARE, Update, write_update
from engine.jit.ir.loops import AFTER, BEFORE, DATA_START, EACH_ROW, OUT_START, SHARE
from engine.jit.planning.plan import Plan


class Job(NamedTuple):
    """What Python hands to the machine code, as an array of integers. The first are addresses."""

    weights: Any
    gradients: Any  # one for each shard
    data: Any
    starts: Any  # where each row starts in `data`
    out: Any  # each row's results, or each step's loss
    rates: Any
    state: Any  # the optimiser's
    settings: Any  # see update.py
    variants: Any  # of each row
    order: Any  # the numbers of the rows to take, for one step after the other
    calls: Any
    table: Any
    rows: Any  # in one step
    stride: Any  # from one step's rows to the next in `order`: 0 repeats them
    width: Any  # of a row of `out`
    shards: Any
    first: Any  # the steps to take are range(first, end)
    end: Any


_JOB_KINDS = [FLOATS] * 8 + [INTS] * 3 + ["i32*"]
# The job goes on with counters that the threads share, each on a cache line of its own.
CLAIMED, ISSUED, FINISHED, STOP, JOB_SIZE = range(32, 112, 16)

_PATIENCE = 4096  # turns of waiting after which a thread offers its core to others
_YIELD = "SwitchToThread" if os.name == "nt" else "sched_yield"


def emit(plan: Plan, lanes: int, update: Update | None) -> tuple[str, list[int]]:
    """LLVM IR, and the list of calls that it needs.

    `run(job, work)` takes steps until one is not finite, and returns its number or else the end.
    Other threads call `assist`.
    """
    module = Module()
    calls = Calls(module, plan)
    _write_shard(module, plan, calls, lanes)
    _write_claim(module, plan)

    code = Code(module, "assist", {"job": INTS, "work": FLOATS})
    _claim_while(code, lambda: _read(code.arguments[0].at(STOP)) == 0)
    code.leave()

    code = Code(module, "run", {"job": INTS, "work": FLOATS})
    shared, job = code.arguments[0], _load_job(code)
    with code.loop(job.first, job.end) as step:
        with code.when(job.shards == 1):
            code.call("shard", [*code.arguments, job.gradients, step, 0, job.rows])
        with code.when(job.shards > 1):
            _increase(shared.at(ISSUED), job.shards)
            _claim_while(code, lambda: _read(shared.at(FINISHED)) < (step + 1) * job.shards)
            _add_shards(code, plan, job, lanes)
        arrays = _arrays(job, code.arguments[1], job.gradients)
        memory = spaces_in(arrays, plan) | {"settings": job.settings, "state": job.state}
        if update:
            number = job.settings.at(FIRST_STEP).load() + step.convert("sitofp", FLOAT)
            now = [job.rates.at(step).load(), number]
            write_update(update, plan, memory, now, step + 1 == job.end)
            job.out.at(step).store(memory["loss"].load())
        with code.when(memory["loss"].load() * 0.0 != 0):
            code.leave(step)
    code.leave(job.end)
    return str(module), calls.data


def _load_job(code: Code) -> Job:
    fields = [code.arguments[0].at(place).load() for place in range(len(Job._fields))]
    addresses = [field.convert("inttoptr", kind) for field, kind in zip(fields, _JOB_KINDS)]
    return Job(*addresses, *fields[len(addresses) :])


def _arrays(job: Job, work: Register, gradient: Register) -> list[Register]:
    """In the order of `calls.ARRAYS`."""
    return [work, job.weights, gradient, job.data, job.out, job.table]


def _write_shard(module: Module, plan: Plan, calls: Calls, lanes: int) -> None:
    """A function for the rows from `start` to `stop` of one step, which are sorted by variant."""
    parameters = {"job": INTS, "work": FLOATS, "gradient": FLOATS}
    code = Code(module, "shard", parameters | dict.fromkeys(["step", "start", "stop"], INT))
    job, (_, work, gradient, step, start, stop) = _load_job(code), code.arguments
    arrays = _arrays(job, work, gradient)
    order, cells = job.order.at(step * job.stride), spaces_in(arrays, plan)["row"]
    gradient.at(plan.weights).store(code.constant(0.0))
    if not plan.one_block:
        with code.loop(0, plan.gradient_size, lanes) as cell:
            gradient.at(cell).store(code.constant(0.0, FLOAT, lanes))

    def write_rows(variant: Any, first: Register, end: Register) -> None:
        calls.write_phase(code, arrays, job.calls, variant, BEFORE)
        with code.loop(first, end, plan.layout.rows) as block:
            _start_block(plan, job, cells, order.at(block), end - block)
            calls.write_phase(code, arrays, job.calls, variant, EACH_ROW)
        calls.write_phase(code, arrays, job.calls, variant, AFTER)

    def variant_at(place: Register) -> Any:
        """-1 at the end."""
        row = order.at((place < stop).select(place, start)).load()
        return (place < stop).select(job.variants.at(row).load(), -1)

    if len(plan.variants) == 1:
        write_rows(0, start, stop)
    else:
        cursor = code.variable(start)
        with code.as_long_as(lambda: cursor.load() < stop):
            variant = variant_at(first := cursor.load())
            with code.as_long_as(lambda: variant_at(cursor.load()) == variant):
                cursor.store(cursor.load() + 1)
            write_rows(variant, first, cursor.load())
    code.leave()


def _start_block(plan: Plan, job: Job, cells: Register, order: Register, left: Register) -> None:
    """Spare rows of a block repeat the last with a share of 0, so they neither count nor fail."""
    size, cell_step, row_step = plan.layout
    share = job.settings.at(ROW_SHARE).load()
    with cells.code.loop(0, size) as place:
        is_real = left > place
        number, own = order.at(is_real.select(place, left - 1)).load(), cells.at(place * row_step)
        own.at(DATA_START * cell_step).store(job.starts.at(number).load())
        if plan.program.is_mean:
            own.at(SHARE * cell_step).store(is_real.select(share, 0.0))
        else:
            own.at(OUT_START * cell_step).store((number * job.width).convert("sitofp", FLOAT))


def _write_claim(module: Module, plan: Plan) -> None:
    """A function that does the next shard, if there is one and no other thread is quicker."""
    code = Code(module, "claim", {"job": INTS, "work": FLOATS})
    shared, size = code.arguments[0], plan.layout.rows
    ticket = _read(shared.at(CLAIMED))
    with code.when(ticket < _read(shared.at(ISSUED))):
        exchange = f"cmpxchg {shared.at(CLAIMED)}, {ticket}, {ticket + 1} seq_cst seq_cst"
        swap = code.add("{i64, i1}", 1, exchange)
        with code.when(code.add("i1", 1, f"extractvalue {swap}, 1")):
            job = _load_job(code)
            step, blocks = ticket // job.shards, (job.rows + (size - 1)) // size
            shard = ticket - step * job.shards
            start, stop = (blocks * k // job.shards * size for k in (shard, shard + 1))
            stop = (stop < job.rows).select(stop, job.rows)
            gradient = job.gradients.at(shard * plan.gradient_size)
            code.call("shard", [*code.arguments, gradient, step, start, stop])
            _increase(shared.at(FINISHED), code.constant(1))
    code.leave()


def _claim_while(code: Code, condition: Callable[[], Register]) -> None:
    turns = code.variable(0)
    with code.as_long_as(condition):
        code.call("claim", code.arguments)
        turns.store(turn := turns.load() + 1)
        with code.when((turn & (_PATIENCE - 1)) == 0):
            code.call(_YIELD, [], "i32")


def _read(counter: Register) -> Register:
    return counter.code.add(INT, 1, f"load atomic i64, {counter} acquire, align 8")


def _increase(counter: Register, amount: Register) -> None:
    counter.code.add(INT, 1, f"atomicrmw add {counter}, {amount} acq_rel")


def _add_shards(code: Code, plan: Plan, job: Job, lanes: int) -> None:
    """Gather the gradient and the loss in the first shard's array."""
    with code.loop(1, job.shards) as shard, code.loop(0, plan.gradient_size, lanes) as cell:
        total = job.gradients.at(cell)
        total.store(total.load(lanes) + total.at(shard * plan.gradient_size).load(lanes))
