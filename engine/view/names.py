"""What each node is called: its label, its variable, a short expression, or its op and a count."""

import inspect
import re
from collections import Counter, deque
from collections.abc import Iterable
from itertools import islice
from typing import Any

from engine import ops
from engine.op import Real
from engine.support.groups import group
from engine.value import Value
from engine.view.text import ATOM, LISTED, LOOSE, Phrase, numeral, printable, spell

LONGEST_EXPRESSION = 16
_WORDS = {"+": "add", "-": "sub", "*": "mul", "/": "div", "**": "pow", "detach": "const"}
_ONE_WORD = re.compile(r"(?:[\w.]|\[[^\[\]]*\]|\([^()]*\))+")
_SAMPLE = 100
_PLAIN_DATA = frozenset({str, bytes, int, float, bool, type(None)})


class Names:
    """The names of one graph's nodes, taken from whoever called into this package."""

    def __init__(self, graph: list[Value]) -> None:
        namespace = _callers_namespace()
        self._variables = _find_variables(namespace)
        self._modules = {name for name, thing in namespace if _is_module(thing)}
        self._phrases: dict[Value, Phrase] = {}
        self._counts: dict[Value, int] = {}  # for the nodes that are left with no phrase
        self._expressions: set[Phrase] = set()
        counter: Counter[str] = Counter()
        for node in graph:
            if phrase := self._given(node) or self._expression(node):
                self._phrases[node] = phrase
            else:
                kind = node.op.name if node.op else "leaf"
                self._counts[node] = counter[kind] = counter[kind] + 1

    def __getitem__(self, operand: Real) -> str:
        return self.phrase(operand).text

    def phrase(self, operand: Real) -> Phrase:
        """The name of a node or a literal, ready to be part of an expression."""
        if type(operand) is float:
            return numeral(operand)
        if operand in self._phrases:
            return self._phrases[operand]
        kind = printable(operand.op.name) if operand.op else "leaf"
        return _name(f"{_WORDS.get(kind, kind)}{self._counts[operand]}")

    def definition(self, node: Value) -> str:
        """How an inner node was made, in the names of its operands."""
        return spell(node.op, [self.phrase(operand) for operand in node.operands]).text

    def is_anonymous(self, node: Value) -> bool:
        """Whether the node goes by a count, for want of anything better."""
        return node in self._counts

    def in_module(self, node: Value) -> bool:
        """Whether one of the caller's modules holds the node."""
        return self._variables.get(id(node), "").partition(".")[0] in self._modules

    def of_group(self, region: group) -> str:
        """The variable of the module that was called, or else the group's own name."""
        module = region.owner() if region.owner else None
        return printable(self._variables.get(id(module), region.name))

    def _given(self, node: Value) -> Phrase | None:
        name = self._variables.get(id(node)) if node.label in (None, "") else node.label
        return None if name is None else _name(printable(name))

    def _expression(self, node: Value) -> Phrase | None:
        operands = node.operands
        if node.op is None or node.op is ops.DETACH or len(operands) > LISTED:
            return None
        for operand in operands:
            if type(operand) is not float and operand not in self._phrases:
                return None
        phrase = spell(node.op, [self.phrase(operand) for operand in operands])
        if len(phrase.text) > LONGEST_EXPRESSION or phrase in self._expressions:
            return None
        self._expressions.add(phrase)
        return phrase


def _name(text: str) -> Phrase:
    return Phrase(text, ATOM if _ONE_WORD.fullmatch(text) else LOOSE)


def _callers_namespace() -> list[tuple[str, Any]]:
    frame: Any = inspect.currentframe()
    while frame.f_globals.get("__package__") == __package__:
        frame = frame.f_back
    local = dict(frame.f_locals)
    outer = [item for item in frame.f_globals.items() if item[0] not in local]
    # IPython keeps past results in _, _7 and Out.
    return [
        (name, thing)
        for name, thing in [*local.items(), *outer]
        if name.isidentifier() and not name.startswith("_") and name != "Out"
    ]


def _find_variables(namespace: list[tuple[str, Any]]) -> dict[int, str]:
    """The best path to each Value and module, by `id`.

    A parameter's place in its module says more than a list that also holds it, or than the `p`
    that a loop left behind. So modules are searched first, then the rest, shortest paths first.
    """
    results = [item for item in namespace if isinstance(item[1], Value) and item[1].op]
    modules = [[item] for item in namespace if _is_module(item[1])]
    paths: dict[int, str] = {}
    for start in (results, *modules, namespace):
        queue = deque(start)
        while queue:
            path, thing = queue.popleft()
            if id(thing) not in paths and type(thing) not in _PLAIN_DATA:
                paths[id(thing)] = path
                if type(thing) is not Value:
                    queue.extend(_contents(path, thing))
    return paths


def _is_module(thing: Any) -> bool:
    return callable(getattr(type(thing), "parameters", None))


def _contents(path: str, thing: Any) -> Iterable[tuple[str, Any]]:
    kind = type(thing)
    if _is_module(thing):
        return [(f"{path}.{name}", part) for name, part in getattr(thing, "__dict__", {}).items()]
    if issubclass(kind, (list, tuple)) and not _is_data(thing):
        return [(f"{path}[{index}]", part) for index, part in enumerate(thing)]
    if issubclass(kind, dict) and not _is_data(thing.values()):
        return [(f"{path}[{key!r}]", part) for key, part in thing.items()]
    if _holds_objects(thing) and not _is_data(thing.flat):
        cells = thing.flat  # its `coords` are those of the cell that comes next
        return [(f"{path}{list(cells.coords)}", next(cells)) for _ in range(thing.size)]
    return ()


def _is_data(items: Iterable[Any]) -> bool:
    """Judge a collection by how it starts, so that a large data set costs nothing to pass by."""
    queue = deque(islice(items, _SAMPLE))
    for _ in range(_SAMPLE**2):
        if not queue:
            break
        item = queue.popleft()
        kind = type(item)
        if issubclass(kind, Value) or _is_module(item) or _holds_objects(item):
            return False
        if issubclass(kind, (list, tuple, dict)):
            queue.extend(islice(item.values() if issubclass(kind, dict) else item, _SAMPLE))
    return True


def _holds_objects(thing: Any) -> bool:
    return type(thing).__name__ == "ndarray" and thing.dtype.kind == "O"
