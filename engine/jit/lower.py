"""Lowering: a tape becomes terms for one row's results, and for its share of the gradient."""

from math import nan
from typing import NamedTuple

from engine import backprop
from engine.jit.record import Tape
from engine.jit.terms import Graph, Term
from engine.op import Real
from engine.value import Node, Value

Table = tuple[int, ...]  # the inputs that a `take` chooses among


class Program(NamedTuple):
    """The terms to compute for each row. The sources are literal, column, input and seed."""

    graph: Graph
    results: list[int]
    gradients: dict[int, int]  # for an input, the term that each row adds to its gradient
    scatters: list[tuple[int, int]]  # a ("take", index, table) term, and its gradient


def lower(tape: Tape, wanted: frozenset[int], check_columns: bool) -> Program:
    """`wanted` are the inputs to differentiate by. The seed is a row's weight in the mean."""
    graph = Graph()
    # The same graph again in Values that hold terms, for the core's sweep. 0.0 marks a constant.
    terms: dict[int, Real] = {~key: graph.node("input", key) for key in range(len(tape.inputs))}
    values: dict[int, Real] = {ref: Value(x) if ~ref in wanted else 0.0 for ref, x in terms.items()}
    leaves = {values[~key]: terms[~key].id for key in wanted}
    for place, (what, *refs) in enumerate(tape.entries):
        value: Real = 0.0
        if what == "literal":
            term: Real = refs[0]
        elif what == "column":
            term = graph.node(what, refs[0])
            if check_columns:  # eager code refuses NaN where it enters
                graph.checks.append(graph.select(term == term, 0.0, nan).id)
        elif what == "take":
            table = tuple(~ref for ref in refs[1:])
            term = graph.node("take", _checked_index(graph, terms[refs[0]], len(table)), table)
            if not wanted.isdisjoint(table):
                leaves[value := Value(term)] = term.id
        else:
            inputs, operands = [terms[ref] for ref in refs], [values[ref] for ref in refs]
            term = Term(graph, graph.id_of(graph.apply(what, inputs)))
            if not isinstance(what, str) and any(type(x) is not float for x in operands):
                value = Node(what, term, operands, inputs)
        terms[place], values[place] = term, value

    program = Program(graph, [terms[ref].id for ref in tape.results], {}, [])
    if wanted and type(root := values[tape.results[0]]) is not float:
        found = backprop.gradients(
            root,
            graph.node("seed", 0),
            lambda node: graph.partials(node.op, node.data, node.inputs),
        )
        for leaf, id in leaves.items():
            if (gradient := found.get(leaf)) is None:
                continue
            if graph.nodes[id][0] == "take":
                program.scatters.append((id, graph.id_of(gradient)))
            else:
                program.gradients[graph.nodes[id][1]] = graph.id_of(gradient)
    return program


def _checked_index(graph: Graph, index: Term, size: int) -> int:
    """A term that is always a valid index. A row whose own is not fails a check."""
    valid = (index >= 0) & (index < size) & (graph.primitive("floor", index) == index)
    graph.checks.append(graph.select(valid, 0.0, nan).id)
    return graph.id_of(graph.select(valid, index, 0.0))
