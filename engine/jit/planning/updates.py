"""Updates: choose the loops that hand each weight's gradient to the optimiser's rule.

Usually one loop reads all the gradients back at the end of a step. But a large matrix and its
gradient would push each other out of the cache. So where it can be, the loop that computes the
gradient is put off until then, and its results go from the registers straight to the rule.
"""

from engine.jit.ir.loops import AFTER, EACH_ROW, Access, Loop, copy_loop, overlap
from engine.jit.planning.lanes import Tiled
from engine.jit.planning.plan import Plan
from engine.jit.planning.tiles import Hardware, Tile

_LARGE = 10_000  # weights. For a smaller matrix, the longer code would not pay


def plan_updates(plan: Plan, hardware: Hardware, can_wait: bool) -> None:
    """A loop `can_wait` if the step is one block of rows, and no clipping needs all gradients."""
    spans = [slice(0, 0), slice(plan.weights, plan.weights)]
    if can_wait:
        [loops] = plan.variants
        plan.updates = [tiled for tiled in loops if _is_whole_gradient(tiled.loop, loops)]
        plan.variants = [[tiled for tiled in loops if tiled not in plan.updates]]
        spans += [loop.statements[0].target.span(loop.shape) for loop, _ in plan.updates]
    spans.sort(key=lambda span: (span.start, span.stop))
    for before, after in zip(spans, spans[1:]):
        if size := after.start - before.stop:
            cells = Access("d_weights", before.stop, (1,))
            loop = copy_loop(AFTER, (size,), cells, cells)._replace(exact=True)
            plan.updates.append(Tiled(loop, Tile(0, hardware.lanes, (1,))))


def _is_whole_gradient(loop: Loop, loops: list[Tiled]) -> bool:
    """Whether this loop alone makes the gradient of a large matrix, and reads no weight."""
    target, *others = loop.accesses()
    span = target.span(loop.shape)
    if target.space != "d_weights" or loop.phase != EACH_ROW or span.stop - span.start < _LARGE:
        return False
    if len(loop.statements) > 1 or any(x.space in ("weights", "d_weights") for x in others):
        return False
    touched = (
        access.span(other.shape)
        for other, _ in loops
        for access in other.accesses()
        if other is not loop and access.space == "d_weights"
    )
    return not any(overlap(x, span) for x in touched)
