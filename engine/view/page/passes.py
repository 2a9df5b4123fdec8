"""The forward and the backward pass, as the page plays them.

The page keeps one clock. Time 0 is the start, and each computed node takes one tick, oldest first.
Then come the seed, each backward step, and the end. `timeline.js` reads what is written here.
"""

from collections.abc import Iterator
from heapq import nlargest
from itertools import groupby
from math import isfinite
from operator import attrgetter
from typing import Any

from engine.graph import Graph, Node, number, symptoms
from engine.support.notation import ATOM
from engine.support.replay import Edge
from engine.view.chain_rule import edges_of
from engine.view.scene.outline import Level
from engine.view.words import reasons
from engine.view.words.equation import EQUATION, Spelling
from engine.view.words.formulas import Formulas
from engine.view.words.text import listed, numeral

MOST_LISTED = 6  # leaves, at the start and at the end
# The steps are sent as a list for each field, as like beside like packs better. A node that passes
# nothing back has one step, with only the first two.
STEP_FIELDS = (
    "node", "reason", "operand", "index",
    "operandName", "by", "formula", "local", "product", "after",
)  # fmt: skip


class Passes:
    """Words every step of a graph in the names of the level that shows it."""

    def __init__(self, graph: Graph, levels: list[Level]) -> None:
        self._graph = graph
        self._formulas = Formulas()
        self._leaves = [node for node in graph.nodes if node.is_leaf]
        edges = edges_of(graph)
        self._reasons = reasons.Reasons(graph, edges)
        self._templates: dict[str, int] = {}
        self._steps: list[tuple[Any, ...]] = []
        self._local_names = [""] * len(graph.nodes)
        self._definitions: list[tuple[str, ...]] = [()] * len(graph.nodes)

        self._home = {part: level for level in levels for part in level.parts}
        runs = groupby(edges, key=attrgetter("node"))  # the sweep takes one node at a time
        passer, passed = next(runs, (None, iter(())))
        for node in reversed(graph.nodes[graph.top.start :]):
            self._word(node, self._home[node], list(passed) if node is passer else [])
            if node is passer:
                passer, passed = next(runs, (None, iter(())))

    def data(self) -> dict[str, Any]:
        """All that the page knows of the nodes and the steps. Numbers are sent as text."""
        graph, names = self._graph, self._graph.names
        gradients = graph.gradients
        return {
            "names": [names[node] for node in graph.nodes],
            "aliases": {x.index: found for x in graph.nodes if len(found := names.all(x)) > 1},
            "localNames": self._local_names,
            "definitions": self._definitions,
            "values": [number(node.data) for node in graph.nodes],
            "constants": [node.index for node in graph.nodes if node.is_constant],
            "firstUsers": [self._first_user(x) for x in graph.nodes[: graph.top.start]],
            "held": dict(self._held()),
            "steps": {x: [step[at] for step in self._steps] for at, x in enumerate(STEP_FIELDS)},
            "equation": EQUATION,
            "reasons": list(self._templates),
            "notes": list(self._notes()),
            "opening": self._opening(),
            "ending": self._ending(gradients),
        }

    def _word(self, node: Node, level: Level, edges: list[Edge]) -> None:
        assert node.op is not None
        spelling = Spelling(self._formulas, level.phrase, node)
        in_names = node.op.write(list(map(level.phrase, node.operands))).text
        in_numbers = node.op.write(list(map(numeral, node.inputs))).text
        forms = [level.name(node), in_names, in_numbers, number(node.data)]
        self._local_names[node.index] = spelling.name
        self._definitions[node.index] = tuple(dict.fromkeys(forms))

        self._reasons.enter(node, spelling.rule.branches)
        for edge in edges:
            reason = self._template(self._reasons.of(edge, is_first=edge is edges[0]))
            index, product = edge.index, edge.local * edge.upstream
            name, by = spelling.operand(index), spelling.by(index)
            words = name, "" if by == name else by, spelling.formula(index)
            numbers = number(edge.local), number(product), number(edge.after)
            self._steps.append((node.index, reason, edge.operand.index, index, *words, *numbers))
        if not edges:
            why = reasons.PASSES_NOTHING if node in self._graph.gradients else reasons.UNREACHED
            self._steps.append((node.index, self._template(why), *[None] * (len(STEP_FIELDS) - 2)))

    def _template(self, text: str) -> int:
        return self._templates.setdefault(text, len(self._templates))

    def _first_user(self, leaf: Node) -> int:
        user = self._graph.names.first_user(leaf)
        return user.index if user else -1

    def _held(self) -> Iterator[tuple[int, tuple[str, str]]]:
        """What each `.grad` holds, where a backward pass has left something else than it should."""
        audit = self._graph.audit
        for node in self._graph.nodes:
            if not node.is_constant and (status := audit.status(node)) not in ("right", "empty"):
                yield node.index, (number(node.held), status)

    def _notes(self) -> Iterator[list[Any]]:
        """Each symptom, with the moment that it belongs to."""
        for symptom in symptoms(self._graph, self._name_near):
            node, operand = symptom.node, symptom.operand
            moment = {"wrong": "complete", "not zeroed": "end"}.get(symptom.kind, "backward")
            if symptom.kind == "not finite" and operand is None:
                moment = "forward"
            place = [moment, node.index, operand.index if operand else -1]
            yield [*place, symptom.kind, symptom.heading, symptom.text]

    def _name_near(self, node: Node, op: Node) -> str:
        """What a node is called in the picture that shows this op."""
        return self._home[op].name(node) if op in self._home else self._graph.names[node]

    def _opening(self) -> str:
        leaves, names = self._leaves, self._graph.names
        if len(leaves) > MOST_LISTED:
            return f"{len(leaves):,} inputs and parameters are ready"
        return (
            listed([f"{names[x]} = {number(x.data)}" for x in leaves], MOST_LISTED) or "No inputs"
        )

    def _ending(self, gradients: dict[Node, float]) -> tuple[list[str], str]:
        """The results, and the sentence under them. It ends as `backward()` does."""
        graph = self._graph
        root, leaves = self._atom(graph.root), self._leaves
        sentence = f"Done. Each leaf's gradient says how fast {root} changes with that leaf."
        broken = [leaf for leaf in leaves if not isfinite(gradients.get(leaf, 0.0))]
        if broken or not isfinite(graph.root.data):
            what = f"The gradient of {self._atom(broken[0])}" if broken else root
            sentence = f"{what} is not finite, so there is nothing to learn from this pass."
            if graph.native:
                sentence = f"{what} is not finite, so it changes no .grad."
                return ["backward() raises an ArithmeticError"], sentence
        if len(leaves) > MOST_LISTED:
            leaves = nlargest(MOST_LISTED // 2, leaves, key=lambda x: abs(gradients.get(x, 0.0)))
            sentence += " These are the largest."
        results = [f"{self._atom(x)}.grad = {number(gradients.get(x, 0.0))}" for x in leaves]
        return results or ["No leaves"], sentence

    def _atom(self, node: Node) -> str:
        return self._graph.names.phrase(node).within(ATOM)
