"""The tree of calls: traced functions, modules and groups, and the variables of a crowded call."""

import re
import weakref
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from engine.graph.model import Call, Node
from engine.graph.naming import Names
from engine.graph.tracing import Activation, Place, Sources

CROWDED = 16  # a call with more parts than this is divided among the variables that they go into
FEWEST_IN_A_BOX = 3  # a box for fewer parts would hide nothing worth a click


@dataclass
class _Run:
    """Nodes in a row that were all made inside one activation or one group."""

    inside: Any
    start: int
    stop: int = 0


def find_calls(
    nodes: list[Node], last_use: list[int], places: list[Place | None], sources: Sources
) -> Call:
    """The top of the tree of functions, modules and groups."""
    first = next((node.index for node in nodes if node.operands), len(nodes))
    activations = _runs([place[0] if place else None for place in places], first)
    groups = _runs([getattr(node.original, "group", None) for node in nodes], first)
    top = Call("top", "", first, len(nodes), nodes, last_use)

    calls = []
    for run in groups:
        group = run.inside
        if group.owner is None or places[run.start] is None:  # a trace sees a module's call itself
            calls.append(Call("group", str(group.name), run.start, run.stop, nodes, last_use))
            if group.owner is not None:
                calls[-1].kind, calls[-1].owner = "module", group.owner()
    sites: dict[Activation, Place] = {}  # a call through a wrapper is made where the wrapper's is
    for run, following in zip(activations, [*activations[1:], None]):
        activation = run.inside
        if activation.site is None:
            if (run.start, run.stop) == (top.start, top.stop):
                top.name, top.activation = activation.title, activation
        elif following and _only_passes_on(run, following):
            sites[following.inside] = sites.get(activation, activation.site)
        else:
            call = Call("function", activation.title, run.start, run.stop, nodes, last_use)
            call.activation, call.source = (
                activation,
                sources.at(sites.get(activation, activation.site)),
            )
            _find_module(call, activation)
            calls.append(call)
    _nest(top, calls)
    return top


def _runs(innermost: Sequence[Any], first: int) -> list[_Run]:
    """The runs of activations or of groups, by their starts and from the outside in."""
    runs: list[_Run] = []
    stack: list[_Run] = []
    depths: dict[Any, int] = {None: 0}
    previous: Any = None
    inside: Any
    for index, inside in enumerate([*innermost[first:], None], first):
        if inside is previous:
            continue
        previous, entered = inside, []
        while inside not in depths:
            entered.append(inside)
            inside = inside.parent
        while len(stack) > depths[inside]:
            stack[-1].stop = index
            del depths[stack.pop().inside]
        for inside in reversed(entered):
            stack.append(_Run(inside, index))
            runs.append(stack[-1])
            depths[inside] = len(stack)
    return runs


def _only_passes_on(run: _Run, following: _Run) -> bool:
    """Whether this is a decorator's wrapper, or a `__call__` that only calls `forward`."""
    if (following.start, following.stop) != (run.start, run.stop):
        return False
    outer, inner = run.inside, following.inside
    return bool(outer.script.may_be_wrapper or (outer.name, inner.name) == ("__call__", "forward"))


def _find_module(call: Call, activation: Activation) -> None:
    if (outline := activation.module) is not None:
        call.owner = outline.module() if outline.module else None
        if activation.title != activation.name:  # the module itself was called
            call.kind = "module"
            call.name = call.name if call.owner is None else type(call.owner).__name__


def _nest(top: Call, calls: list[Call]) -> None:
    """Put each call and each node into the smallest call that holds it."""
    calls.sort(key=lambda call: (call.start, -call.stop))  # stable, so outer calls stay first
    stack, position = [top], top.start
    for call in [*calls, None]:
        start = call.start if call else top.stop
        while True:
            stop = min(start, stack[-1].stop)
            stack[-1].parts += top.graph_nodes[position:stop]
            position = stop
            if len(stack) == 1 or stack[-1].stop > start:
                break
            stack.pop()
        if call:
            call.stop = min(call.stop, stack[-1].stop)  # a generator can leave a group open
            stack[-1].parts.append(call)
            stack.append(call)


def list_calls(top: Call) -> list[Call]:
    """Every call in the order of entry. Each is told its parent and its depth on the way."""
    calls, waiting = [], [top]
    while waiting:
        calls.append(call := waiting.pop())
        for part in reversed(call.parts):
            if isinstance(part, Call):
                part.outer, part.depth = weakref.ref(call), call.depth + 1
                waiting.append(part)
    return calls


def divide_by_variables(call: Call, names: Names, first_use: list[int]) -> None:
    """Give a crowded call a box for each list or array that it fills, as in `emb → h → logits`."""
    if len(call.parts) <= CROWDED:
        return
    starts = [_span(part)[0] for part in call.parts]
    # A part goes into the variable that holds its result, or else wherever its first user goes.
    targets: list[list[str]] = [[] for _ in call.parts]
    for position in reversed(range(len(call.parts))):
        result = call.graph_nodes[_span(call.parts[position])[1] - 1]
        if name := names.held_as(result, call):
            targets[position] = _prefixes(name)
        elif (user := first_use[result.index]) < call.stop:
            targets[position] = targets[bisect_right(starts, user) - 1]
    if not any(len(target) > 1 for target in targets):
        return
    calls = [position for position, part in enumerate(call.parts) if isinstance(part, Call)]
    for position in calls if len(calls) <= CROWDED else ():
        targets[position] = []  # a few calls are not the crowd, and their own names say more
    call.parts = _boxed(call, names, list(zip(call.parts, targets)), 0)


def _boxed(
    call: Call, names: Names, aimed: list[tuple[Node | Call, list[str]]], level: int
) -> list[Node | Call]:
    """Box the parts by variable at level 0, by row at level 1, and so on."""
    if len(aimed) <= CROWDED or all(len(target) <= level for _, target in aimed):
        return [part for part, _ in aimed]
    parts: list[Node | Call] = []
    for target, items in groupby(aimed, lambda item: item[1][level : level + 1]):
        run = list(items)
        if len(run) == len(aimed):
            return _boxed(call, names, run, level + 1)
        if target and len(run) >= FEWEST_IN_A_BOX:
            start, stop = _span(run[0][0])[0], _span(run[-1][0])[1]
            is_whole = names.held_as(call.graph_nodes[stop - 1], call) is not None
            name = target[0] if is_whole else f"part of {target[0]}"
            box = Call("variable", name, start, stop, call.graph_nodes, call.last_use)
            box.parts = _boxed(call, names, run, level + 1)
            parts.append(box)
        else:
            parts += [part for part, _ in run]
    return parts


def _prefixes(name: str) -> list[str]:
    """For `h[3, 5]`, these are `h`, `h[3]` and `h[3, 5]`."""
    cuts = re.finditer(r"\[|, (?=\d)", name)
    return [*(name[: cut.start()] + "]" * (cut[0] != "[") for cut in cuts), name]


def _span(part: Node | Call) -> tuple[int, int]:
    return (part.start, part.stop) if isinstance(part, Call) else (part.index, part.index + 1)
