"""Hoist: do work that depends only on an index once for each value of the index.

In `logsumexp(take(table, i))`, 600 rows may share 27 values of i. The work is copied for each
value, and a row looks its answer up. The copies depend on no row, and `vectorise` moves all such
nodes, like any that depend only on parameters, out of the loop over rows.
"""

from collections import defaultdict

from engine.jit.ir.rules import POSITION, builtin_rule
from engine.jit.ir.tape import Node, Tape, Variant

_ROWS_PER_VALUE = 4  # with fewer rows than this for each value, the copies would save too little
_MOST_COPIES = 50_000  # nodes, so that compiling stays quick
_NO_ROW, _WHOLE_ROW = -1, -2  # what a node depends on, if not on one position alone


def hoist(tape: Tape, rows: int) -> Tape:
    """`rows` is how many rows of one shape a step takes."""
    depends, sizes = _dependencies(tape, rows)
    needed = set[int]().union(*map(tape.needed_by, tape.variants)) if sizes else set()
    work: dict[int, list[int]] = defaultdict(list)
    for number in sorted(needed):
        if depends[number] >= 0 and depends[number] != number:
            work[depends[number]].append(number)
    copies: dict[int, list[int]] = {}
    for position, nodes in work.items():
        only_looks_up = all(tape.nodes[node][0] in ("take", "vector", "detach") for node in nodes)
        if not only_looks_up and (len(copies) + len(nodes)) * sizes[position] <= _MOST_COPIES:
            copies |= _copy_for_each_value(tape, position, sizes[position], nodes)
    return _look_up(tape, copies, depends) if copies else tape


def _dependencies(tape: Tape, rows: int) -> tuple[list[int], dict[int, int]]:
    """What each node depends on, and the number of values of each position worth hoisting."""
    sizes = {
        operands[1]: len(tape.nodes[operands[0]][1])
        for kind, operands, _ in tape.nodes
        if kind == "take" and len(tape.nodes[operands[0]][1]) * _ROWS_PER_VALUE <= rows
    }
    depends: list[int] = []
    for number, (kind, operands, detail) in enumerate(tape.nodes if sizes else ()):
        found = set(map(depends.__getitem__, operands)) - {_NO_ROW}
        if detail is POSITION and number in sizes and found:
            depends.append(number)
        elif kind == "column" or len(found) > 1:
            depends.append(_WHOLE_ROW)
        else:
            depends.append(found.pop() if found else _NO_ROW)
    return depends, sizes


def _copy_for_each_value(
    tape: Tape, position: int, size: int, nodes: list[int]
) -> dict[int, list[int]]:
    """Add the copies to the end of the tape. Gives each node's copies."""
    copies: dict[int, list[int]] = {node: [] for node in nodes}
    for value in range(size):
        made = {position: tape.literal(value)}
        for node in nodes:
            kind, operands, detail = tape.nodes[node]
            new = tuple(made.get(operand, operand) for operand in operands)
            if kind == "take" and operands[1] == position:
                made[node] = tape.nodes[new[0]][1][value]
            else:
                made[node] = tape.add(kind, new, detail)
            copies[node].append(made[node])
    return copies


def _look_up(tape: Tape, copies: dict[int, list[int]], depends: list[int]) -> Tape:
    """Add a second version of each node that depends on a row, which reads the copies."""
    times, plus = builtin_rule("*", 2), builtin_rule("+", 2)
    new: dict[int, int] = {}

    def second_version(number: int, node: Node) -> int:
        kind, operands, detail = node
        if number in copies and kind != "vector":
            return tape.add("take", (tape.vector(copies[number]), new[depends[number]]))
        if kind == "take" and operands[0] in copies:  # table[i][j] is one lookup in a flat table
            rows = [tape.nodes[vector][1] for vector in copies[operands[0]]]
            outer, width = new[depends[operands[0]]], tape.literal(len(rows[0]))
            start = tape.add("apply", (outer, width), times)
            place = tape.add("apply", (start, new[operands[1]]), plus)
            return tape.add("take", (tape.vector(x for row in rows for x in row), place))
        return tape.add(kind, tuple(map(new.__getitem__, operands)), detail)

    for number, node in enumerate(tape.nodes[: len(depends)]):
        new[number] = second_version(number, node) if node[1] else number
    for place, (widths, results, checked) in enumerate(tape.variants):
        checked = tuple(x for node in checked for x in copies.get(node, [new[node]]))
        tape.variants[place] = Variant(widths, tuple(new[result] for result in results), checked)
    return tape
