"""What each node is called: its label, its variable, a short expression, or its op and a count."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from engine.graph.model import Call, Node
from engine.graph.naming.variables import CallersVariables, TracedVariables
from engine.support.notation import ATOM, LOOSE, MOST_LISTED, Phrase, numeral

LONGEST_EXPRESSION = 16  # characters. A longer one is harder to read than `tanh3`
LONGEST_NAME = 80
DIGITS = 4  # of a literal in an expression
_WORDS = {"+": "add", "-": "sub", "*": "mul", "/": "div", "**": "pow"}
_ONE_WORD = re.compile(r"(?:[\w.]|\[[^\[\]]*\]|\([^()]*\))+")
# Control characters, line breaks, marks that reverse the text around them, and what XML forbids.
_UNPRINTABLE = re.compile("[\0-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_SUBSCRIPT = re.compile("[₀-₉]+")


def printable(thing: object, longest: int = LONGEST_NAME) -> str:
    """A user's text on one line, with control characters spelled out."""
    text = _escaped(str(thing))
    return text if len(text) <= longest else text[: longest - 1] + "…"


class Names:
    """The names of one graph's nodes and calls.

    Each node has one name for the whole graph, and may have a shorter one inside a call.
    """

    def __init__(
        self,
        nodes: list[Node],
        first_use: list[int],
        callers: CallersVariables,
        traced: TracedVariables | None,
    ) -> None:
        self._nodes, self._first_use = nodes, first_use
        self._callers, self._traced = callers, traced
        self.calls: list[Call] = []  # the graph fills this in, once it has them
        # A large graph is asked for few of its names, so most are only spelled out on demand.
        self._counts: list[int] = []  # the 7 of `mul7`, or 0 for a node that the user has named
        self._given: dict[Node, Phrase] = {}
        self._counted: dict[Node, Phrase] = {}
        self._expressions: dict[Node, Phrase] = {}
        self._local_phrases: dict[Call, dict[Node, Phrase]] = {}
        self._name_all()

    def __getitem__(self, operand: Node | float) -> str:
        return self.phrase(operand).text

    def of(self, operand: Node | float, call: Call | None = None) -> str:
        """The name of a node or a literal, as it reads inside this call."""
        return self.phrase(operand, call).text

    def phrase(self, operand: Node | float, call: Call | None = None) -> Phrase:
        """The same name, ready to be part of an expression."""
        if not isinstance(operand, Node):
            return numeral(operand, DIGITS)
        scope = _scope_of(call)
        if scope is None or operand.label:
            return self._expressions.get(operand) or self._unwritten(operand)
        if scope not in self._local_phrases:
            self._name_locally(scope)
        phrases = self._local_phrases[scope]
        if operand not in phrases:  # it came in from outside the call
            phrases[operand] = self._plain(operand, scope)
        return phrases[operand]

    def definition(self, node: Node, call: Call | None = None) -> str:
        """How a computed node was made, in the names of its operands."""
        return self._written(node, call).text

    def all(self, node: Node) -> list[str]:
        """Every name of a node, the best first."""
        found = [node.label] if node.label else []
        found += [path.text for path in self._callers.paths(node)]
        if self._traced:
            found += self._traced.all_names(node, self.first_user(node))
        return list(dict.fromkeys([self[node], *map(printable, found)]))

    def find(self, text: str) -> list[Node]:
        """The nodes that have this name. `x2` finds `x₂`, and `x` finds each value that x had."""
        # A counted name ends with its count, which spares spelling out all the others.
        counts = {0, *(int(text[i:]) for i in range(len(text)) if text[i:].isdecimal())}
        likely = [
            x for x in self._nodes if self._counts[x.index] in counts or x in self._expressions
        ]
        if best := [node for node in likely if self[node] == text]:
            return best
        names = {node: [*self.all(node), self._unwritten(node).text] for node in self._nodes}
        if found := [node for node in self._nodes if text in names[node] or text == node.label]:
            return found
        for call in self.calls[1:]:
            own = [part for part in call.parts if isinstance(part, Node)]
            for node in {x for n in own for x in (n, *n.operands) if isinstance(x, Node)}:
                names[node].append(self.of(node, call))
        return [node for node in self._nodes if any(_matches(text, x) for x in names[node])]

    def is_anonymous(self, node: Node) -> bool:
        """Whether the node goes by a count, for want of anything better."""
        return not self.is_given(node) and node not in self._expressions

    def is_given(self, node: Node) -> bool:
        """Whether the node's name is the user's own: a label or a variable."""
        return self._counts[node.index] == 0

    def is_parameter(self, node: Node) -> bool:
        """Whether the node is a leaf that a module holds."""
        return node.is_leaf and (
            self._callers.is_in_module(node)
            or bool(self._traced and self._traced.is_in_module(node))
        )

    def of_call(self, call: Call) -> str:
        """The variable of the module that was called, or else the call's own name."""
        paths = self._callers.module_paths(call.owner) if call.kind == "module" else []
        return printable(paths[0] if paths else call.name)

    def find_calls(self, wanted: Any) -> list[Call]:
        """The calls of this module, or those with this name."""
        if not isinstance(wanted, str):
            return [call for call in self.calls[1:] if call.owner is wanted is not None]
        return [
            call
            for call in self.calls[1:]
            if wanted in (call.name, self.of_call(call), *self._callers.module_paths(call.owner))
        ]

    def has_listed_results(self) -> bool:
        """Whether any collection holds a computed node."""
        traced = self._traced is not None and self._traced.holders.has_results()
        return traced or self._callers.holders.has_results()

    def held_as(self, node: Node, call: Call) -> str | None:
        """The variable or the element, such as `h[3]`, in which this call keeps the node."""
        scope = _scope_of(call)
        if scope and scope.activation and self._traced:
            return next((path.text for path in self._traced.paths(node, scope.activation)), None)
        if paths := self._callers.paths(node):
            return paths[0].text
        return self._traced.outermost_name(node) if self._traced else None

    def first_user(self, node: Node) -> Node | None:
        """The oldest node that has this one as an operand. The result has none."""
        index = self._first_use[node.index]
        return self._nodes[index] if index < len(self._nodes) else None

    def _name_all(self) -> None:
        counts: Counter[str] = Counter()
        taken: set[Phrase] = set()
        has_name = []  # for each node so far, whether it has anything better than a count
        for node in self._nodes:
            if node.label or self._callers.holds(node) or self._traced_name(node):
                self._counts.append(0)
                has_name.append(True)
                continue
            counts[kind := _kind(node)] += 1
            self._counts.append(counts[kind])
            for operand in node.operands:
                if type(operand) is Node and not has_name[operand.index]:
                    break
            else:
                if written := self._short_expression(node, None, taken):
                    self._expressions[node] = written
            has_name.append(node in self._expressions)

    def _unwritten(self, node: Node) -> Phrase:
        """A node's name for the whole graph, short of an expression."""
        if count := self._counts[node.index]:
            if node not in self._counted:
                self._counted[node] = _phrase(f"{_WORDS.get(_kind(node), _kind(node))}{count}")
            return self._counted[node]
        if node not in self._given:
            paths = self._callers.paths(node)
            name = node.label or (paths[0].text if paths else self._traced_name(node))
            self._given[node] = _phrase(name or "")
        return self._given[node]

    def _name_locally(self, scope: Call) -> None:
        """Name the nodes that a function or a module computes itself, as it would."""
        phrases = self._local_phrases[scope] = {}
        expressions: set[Phrase] = set()
        for node in _own_nodes(scope):
            phrases[node] = self._plain(node, scope)
            if phrases[node] is self._counted.get(node):
                phrases[node] = self._short_expression(node, scope, expressions) or phrases[node]

    def _plain(self, node: Node, scope: Call) -> Phrase:
        """A node's name in a call, short of an expression."""
        if scope.activation is not None and self._traced:
            local = self._traced.nearest_name(node, scope.activation)
        else:
            local = self._callers.name_in_module(node, scope.owner)
        if local:
            return _phrase(local)
        return self._unwritten(node)

    def _short_expression(self, node: Node, call: Call | None, taken: set[Phrase]) -> Phrase | None:
        """The node's definition, if that is short, has only real names in it, and is not taken."""
        if not 0 < len(node.operands) <= MOST_LISTED:
            return None
        for operand in node.operands:
            if type(operand) is Node:
                phrase = self.phrase(operand, call)
                if phrase is self._counted.get(operand) or len(phrase.text) > LONGEST_EXPRESSION:
                    return None
        written = self._written(node, call)
        if len(written.text) > LONGEST_EXPRESSION or written in taken:
            return None
        taken.add(written)
        return written

    def _written(self, node: Node, call: Call | None) -> Phrase:
        if node.op is None:
            return self.phrase(node, call)
        text, binding = node.op.write([self.phrase(x, call) for x in node.operands])
        return Phrase(_escaped(text), binding)

    def _traced_name(self, node: Node) -> str | None:
        return self._traced.best_name(node, self.first_user(node)) if self._traced else None


def _kind(node: Node) -> str:
    return node.op.name if node.op else "const" if node.is_constant else "leaf"


def _scope_of(call: Call | None) -> Call | None:
    """The function or module that a call is or lies in. Groups have no names of their own."""
    while call and call.kind not in ("function", "module"):
        call = call.parent
    return call


def _own_nodes(scope: Call) -> Iterator[Node]:
    waiting = scope.parts[::-1]
    while waiting:
        part = waiting.pop()
        if isinstance(part, Node):
            yield part
        elif part.kind not in ("function", "module"):
            waiting += part.parts[::-1]


def _escaped(text: str) -> str:
    return _UNPRINTABLE.sub(lambda match: repr(match[0])[1:-1], text)


@lru_cache(maxsize=4096)  # calls of one function repeat the same few names
def _phrase(name: str) -> Phrase:
    text = printable(name)
    return Phrase(text, ATOM if _ONE_WORD.fullmatch(text) else LOOSE)


def _matches(text: str, name: str) -> bool:
    return text in (name, unicodedata.normalize("NFKC", name), _SUBSCRIPT.sub("", name))
