"""The tape: what a function does to one row, as a list of nodes that each follow their operands.

    kind                     operands                  detail
    input                                              (inputs have places, in order from 0)
    column                                             (column, place in that column's row)
    literal                                            the number, as text
    vector                   its elements
    apply                    numbers                   a Rule
    detach                   a number
    sum, maximum, minimum    a vector, [a start]
    dot                      two vectors, [a start]    BIAS, if that is added last and not first
    take                     a vector, a position

A node is a number unless it is a vector. The tape holds no numbers of the user's, only their
places, so one piece of machine code serves for any weights and any data.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, compress, count
from operator import itemgetter
from typing import Any, NamedTuple

Node = tuple[str, tuple[int, ...], Any]  # kind, operands, detail
INPUT: Node = "input", (), None
BIAS = "bias"


class Variant(NamedTuple):
    """The function on rows of one shape. Rows of different lengths share nodes where they can."""

    widths: tuple[int, ...]  # how many numbers such a row has in each column
    results: tuple[int, ...]
    checked: tuple[int, ...]  # nodes that may fail. They are computed even if no result uses them


class Tape:
    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self.variants: list[Variant] = []
        self.inputs: list[int] = []  # the number of the node at each place
        self._known: dict[Node, int] = {}  # all the other nodes

    def add(self, kind: str, operands: tuple[int, ...] = (), detail: Any = None) -> int:
        """The number of this node. One that is on the tape already is not added again."""
        node = kind, operands, detail
        number = self._known.setdefault(node, len(self.nodes))
        if number == len(self.nodes):
            self.nodes.append(node)
        return number

    def add_inputs(self, how_many: int) -> range:
        numbers = range(len(self.nodes), len(self.nodes) + how_many)
        self.nodes += [INPUT] * how_many
        self.inputs += numbers
        return numbers

    def places(self) -> dict[int, int]:
        """The place of each input, by the number of its node."""
        return dict(zip(self.inputs, count()))

    def literal(self, number: float) -> int:
        return self.add("literal", (), float(number).hex())

    def vector(self, elements: Iterable[int]) -> int:
        return self.add("vector", tuple(elements))

    def needed_by(self, variant: Variant) -> set[int]:
        needed = new = {*variant.results, *variant.checked}
        while new:
            operands = map(itemgetter(1), map(self.nodes.__getitem__, new))
            needed |= (new := set(chain.from_iterable(operands)) - needed)
        return needed

    def reached_inputs(self) -> Iterator[int]:
        """The places of the inputs to which a gradient can flow from a result."""
        reached = {result for variant in self.variants for result in variant.results}
        for (kind, operands, detail), number in reversed(self._known.items()):
            if number in reached and kind != "detach":
                reached.update(compress(operands, detail.passes) if kind == "apply" else operands)
        return compress(count(), map(reached.__contains__, self.inputs))

    def rewritten(self, rewrite: Callable[["Tape", Node], int]) -> "Tape":
        """A new tape, on which `rewrite(tape, node)` puts each node or its equal."""
        tape, moved = Tape(), list[int]()
        for kind, operands, detail in self.nodes:
            node = kind, tuple(map(moved.__getitem__, operands)), detail
            moved.append(tape.add_inputs(1)[0] if node == INPUT else rewrite(tape, node))
        for widths, *ends in self.variants:
            tape.variants.append(Variant(widths, *(tuple(moved[x] for x in end) for end in ends)))
        return tape

    def key(self) -> object:
        """Equal for two tapes exactly if the same machine code serves both."""
        return len(self.nodes), tuple(self._known.items()), tuple(self.variants)

    def __str__(self) -> str:
        def name(number: int) -> str:
            kind, _, detail = self.nodes[number]
            if kind == "literal":
                return f"{float.fromhex(detail):g}"
            if kind == "column":
                return "column{}[{}]".format(*detail)
            return f"input[{places[number]}]" if kind == "input" else f"%{number}"

        def names(numbers: Sequence[int]) -> str:
            if len(numbers) > 6:
                return f"{names(numbers[:2])}, ... {name(numbers[-1])}"
            return ", ".join(map(name, numbers))

        lines, places = [], self.places()
        for number in sorted(set[int]().union(*map(self.needed_by, self.variants))):
            kind, operands, detail = self.nodes[number]
            if kind == "vector":
                lines.append(f"%{number}: float[{len(operands)}] = [{names(operands)}]")
            elif operands:
                op = detail.name if kind == "apply" else kind
                lines.append(f"%{number}: float = {op}({names(operands)})")
        lines += [f"return {names(v.results)}  # for widths {v.widths}" for v in self.variants]
        return "\n".join(lines)
