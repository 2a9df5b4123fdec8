"""The loops around the kernels: over blocks of rows, over shards of blocks, and over steps.

A shard is a run of blocks with a gradient array of its own. Threads claim shards by ticket, and
the shards are added in a fixed order, so it does not matter which thread took which.
"""

from array import array
from itertools import chain
from typing import Any, NamedTuple

from llvmlite import ir

from engine.jit.emit import FLOAT, INT, POINTER, Code, Register, Variable
from engine.jit.kernels import emit_block
from engine.jit.plan import Plan
from engine.jit.terms import Formula
from engine.jit.vectormath import evaluate

# Counters that the threads share, as byte offsets that keep them on different cache lines.
CLAIMED, ISSUED, FINISHED, STOP = range(0, 4 * 128, 128)


class Job(NamedTuple):
    """The arguments that the entry points share."""

    work: Any
    weights: Any
    gradients: Any  # one array for each shard
    table: Any
    order: Any  # the numbers of the rows to take, for one step after the other
    out: Any  # each row's results, or each step's loss
    counters: Any
    row_bytes: Any
    rows: Any  # in one step
    stride: Any  # from one step's rows to the next in `order`: 0 repeats them
    shards: Any
    share: Any  # a row's weight in the mean


JOB_TYPES = [POINTER] * 7 + [INT] * 4 + [FLOAT]
# `run` also takes the number of steps, their rates, the optimiser's state, and a Watch.
RUN_TYPES = [*JOB_TYPES, INT, POINTER, POINTER, POINTER]


class Watch(NamedTuple):
    """The floats with which a training run decides when to stop."""

    step: Any
    first: Any
    previous: Any
    calm: Any
    tolerance: Any
    patience: Any


class Training(NamedTuple):
    update: Formula  # (rate, step, weight, gradient, *state) -> (weight, *state)
    verdict: Formula  # (loss, *Watch) -> (blew up, calm)


def emit_module(plan: Plan, mean: bool, training: Training | None, inline: bool) -> Any:
    """`run` takes steps and returns how many were finite. `assist` is for the other threads."""
    module = ir.Module()
    blocks = _emit_blocks(module, plan, mean, inline)
    claim = _emit_claim(module, plan, blocks)

    code = Code(module, "assist", JOB_TYPES, None)
    counters = Job(*code.arguments).counters
    with code.as_long_as(lambda: _read(counters, STOP) == 0):
        code.call(claim, *code.arguments)
    code.leave()

    code = Code(module, "run", RUN_TYPES, None)
    job = Job(*code.arguments[: len(JOB_TYPES)])
    steps, rates, state, watched = code.arguments[len(JOB_TYPES) :]
    with code.loop(steps) as step:
        with code.builder.if_else((job.shards == 1).ir) as (alone, together):
            with alone:
                code.call(blocks, *job, step, 0, job.rows)
            with together:
                _increase(job.counters, ISSUED, job.shards)
                with code.as_long_as(
                    lambda: _read(job.counters, FINISHED) < (step + 1) * job.shards
                ):
                    code.call(claim, *job)
        if mean:
            with code.when(_emit_total(code, plan, job) != 0):
                code.leave(step)
        if training:
            loss = job.gradients.at(8 * plan.loss).load()
            converged = _emit_verdict(code, training.verdict, loss, watched, step)
            _emit_update(code, plan, training.update, job, state, [rates.at(step * 8), watched])
            job.out.at(step * 8).store(loss)
            with code.when(converged):
                code.leave(step + 1)
    code.leave(steps)
    return module


def _emit_blocks(module: Any, plan: Plan, mean: bool, inline: bool) -> Any:
    """A function that does the rows from `start` to `stop` of one step."""
    code = Code(module, "blocks", [*JOB_TYPES, INT, INT, INT], inline=False)
    for pointer in code.function.args[:6]:
        pointer.add_attribute("noalias")
    job, (step, start, stop) = Job(*code.arguments[:-3]), code.arguments[-3:]
    lanes, rows = plan.shape.lanes, plan.shape.rows
    results = code.table(array("i", plan.results).tobytes())
    if mean:
        with code.loop(8 * plan.moving, 8 * lanes) as offset:
            job.gradients.at(offset).store(code.floats(0.0, lanes))
    with code.loop(stop - start, rows) as done:
        first = start + done
        # If every step takes the same single block, it is still there from the first.
        with code.when((step == 0) | (job.stride != 0) | (job.rows > rows)):
            _emit_load(code, plan, job, job.order.at(step * job.stride * 8), first, stop)
        emit_block(code, plan, [job.work, job.weights, job.gradients], inline)
        if not mean:
            with code.loop((stop - first < rows).select(stop - first, rows)) as lane:
                out = job.out.at((first + lane) * (8 * len(plan.results)))
                with code.loop(len(plan.results)) as place:
                    out.at(place * 8).store(job.work.at(results.entry(place) + lane * 8).load())
    return code.leave()


def _emit_load(
    code: Code, plan: Plan, job: Job, order: Register, first: Register, stop: Register
) -> None:
    """Copy a block of rows into their slots."""
    columns = code.table(array("i", chain(*plan.columns)).tobytes())
    with code.loop(plan.shape.rows) as lane:
        # Spare lanes repeat the last row with a share of 0, so they neither count nor fail.
        real = first + lane < stop
        number = order.at(real.select(first + lane, stop - 1) * 8).load(element=INT)
        row, work = job.table.at(number * job.row_bytes), job.work.at(lane * 8)
        work.at(plan.seed).store(real.select(job.share, 0))
        with code.loop(2 * len(plan.columns), 2) as entry:
            work.at(columns.entry(entry + 1)).store(row.at(columns.entry(entry)).load())


def _emit_claim(module: Any, plan: Plan, blocks: Any) -> Any:
    """A function that does the next shard, if there is one and no other thread is quicker."""
    code = Code(module, "claim", JOB_TYPES, inline=False)
    job, rows = Job(*code.arguments), plan.shape.rows
    ticket = _read(job.counters, CLAIMED)
    with code.when(ticket < _read(job.counters, ISSUED)):
        swap = code.builder.cmpxchg(
            job.counters.at(CLAIMED).ir, ticket.ir, (ticket + 1).ir, "seq_cst"
        )
        with code.builder.if_then(code.builder.extract_value(swap, 1)):
            step, count = ticket // job.shards, (job.rows + (rows - 1)) // rows
            shard = ticket - step * job.shards
            start, stop = (count * k // job.shards * rows for k in (shard, shard + 1))
            own = job._replace(gradients=job.gradients.at(shard * (8 * plan.size)))
            code.call(blocks, *own, step, start, (stop < job.rows).select(stop, job.rows))
            _increase(job.counters, FINISHED, code.constant(1))
    return code.leave()


def _emit_total(code: Code, plan: Plan, job: Job) -> Register:
    """Gather the gradient in the first shard's array. Gives 0 if all of it is finite, else NaN."""
    lanes, gradient = plan.shape.lanes, job.gradients
    with code.loop(job.shards - 1) as other:
        shard = gradient.at((other + 1) * (8 * plan.size))
        with code.loop(8 * plan.moving, 8 * lanes) as offset:
            gradient.at(offset).add(shard.at(offset).load(lanes))
    copies = code.table(array("i", plan.copies).tobytes())
    with code.loop(len(plan.copies), 2) as entry:
        gradient.at(copies.entry(entry)).add(gradient.at(copies.entry(entry + 1)).load())
    poison = Variable(code.floats(0.0, lanes))
    with code.loop(8 * plan.moving, 8 * lanes) as offset:
        poison.set(poison.get() + gradient.at(offset).load(lanes) * 0)
    parts = [poison.get().lane(place) for place in range(lanes)]
    while len(parts) > 1:
        parts = [a + b for a, b in zip(parts[::2], parts[1::2])]
    return parts[0]


def _emit_verdict(
    code: Code, verdict: Formula, loss: Register, watched: Register, step: Register
) -> Register:
    """Leave if the loss blew up. Else bring the Watch up to date, and give "has converged"."""
    cells = Watch(*(watched.at(8 * place) for place in range(len(Watch._fields))))
    watch = Watch(*(cell.load() for cell in cells))
    watch = watch._replace(first=(watch.first != watch.first).select(loss, watch.first))
    blew_up, calm = evaluate(code, verdict, lambda node: [loss, *watch][node[1]])
    with code.when(blew_up != 0):
        code.leave(step)
    for cell, value in zip(cells, (watch.step + 1, watch.first, loss, calm)):
        cell.store(value)
    return calm >= watch.patience  # type: ignore[no-any-return]


def _emit_update(
    code: Code, plan: Plan, update: Formula, job: Job, state: Register, scalars: list[Register]
) -> None:
    lanes, fixed = plan.shape.lanes, [pointer.load() for pointer in scalars]
    columns = [state.at(8 * plan.size * place) for place in range(len(update.results) - 1)]
    with code.loop(8 * plan.moving, 8 * lanes) as offset:
        cells = [pointer.at(offset) for pointer in (job.weights, job.gradients, *columns)]
        arguments = fixed + [cell.load(lanes) for cell in cells]
        results = evaluate(code, update, lambda node: arguments[node[1]])
        for cell, result in zip([cells[0], *cells[2:]], results):
            cell.store(result.spread(lanes))


def _read(counters: Register, which: int) -> Register:
    value = counters.code.builder.load_atomic(counters.at(which).ir, "acquire", 8, typ=INT)
    return Register(counters.code, value)


def _increase(counters: Register, which: int, amount: Register) -> None:
    counters.code.builder.atomic_rmw("add", counters.at(which).ir, amount.ir, "acq_rel")
