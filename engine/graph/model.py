"""The plain data that stands for any engine's graph: nodes, places in the source, and calls."""

from __future__ import annotations

import weakref
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from types import CodeType
from typing import Any, Literal

from engine.op import Op


@dataclass(frozen=True, eq=False)
class Listing:
    """The text of one function, or of the statement at the top of a file or notebook cell."""

    file: str
    function: str
    first_line: int  # the number of `lines[0]` in the file
    lines: tuple[str, ...]  # with no line ends; empty if Python does not have the text


@dataclass(frozen=True)
class Source:
    """Where an expression stands. Lines count from 1, and columns count characters from 0."""

    listing: Listing
    line: int
    column: int
    end_line: int
    end_column: int  # just past the last character

    @property
    def text(self) -> str:
        """The expression itself, as it was typed."""
        first = self.listing.first_line
        lines = list(self.listing.lines[self.line - first : self.end_line - first + 1])
        if lines:
            lines[-1] = lines[-1][: self.end_column]
            lines[0] = lines[0][self.column :]
        return "\n".join(lines)


# An operand's number has changed since the op ran, or nothing tells which op it was.
Doubt = Literal["changed", "unknown op"]


@dataclass(eq=False, slots=True, repr=False)
class Node:
    """One number of a graph, as it was when the graph was read.

    It has the `operands`, `partials()` and `edges()` of a Value, so the same sweep serves it.
    """

    index: int  # its place in `Graph.nodes`
    original: Any  # the Value that it stands for, of whichever engine
    data: float  # its number in this forward pass, even if a leaf has been updated since
    held: float  # what its `.grad` holds, with 0 for None
    label: str | None = None
    op: Op | None = None  # None for a leaf and for a constant
    operands: tuple[Node | float, ...] = ()  # in order, with repeats; a literal is a float
    inputs: tuple[float, ...] = ()  # the number of each operand
    is_constant: bool = False  # made by detach(), so that no gradient is meant for it
    slopes: Sequence[float | None] | None = None  # for `partials()`; None means ask `original`
    # These two are for another engine's node.
    doubt: Doubt | None = None  # why its slopes cannot be vouched for
    method: CodeType | None = None  # the code that made it, where that is known

    @property
    def is_leaf(self) -> bool:
        """Whether this is an input or a parameter."""
        return self.op is None and not self.is_constant

    def partials(self) -> Sequence[float | None]:
        """The true slope by each operand. None is a closed gate, and NaN is undefined."""
        if self.slopes is None:
            self.slopes = self.original.partials() if self.operands else ()
        return self.slopes

    def edges(self) -> Iterable[tuple[Node | float, float | None]]:
        """Each operand beside the true slope by it."""
        return zip(self.operands, self.partials())

    def __repr__(self) -> str:
        return f"Node({self.index}, {self.op.name if self.op else 'leaf'}, {self.data!r})"


Kind = Literal["top", "function", "module", "group", "variable"]


@dataclass(eq=False, repr=False)
class Call:
    """An unbroken run of computed nodes: the whole graph, or a call, a group or a variable's share.

    Nothing else was computed in between, so drawing a call as one box never makes a cycle.
    Leaves and constants lie in no call. They are among the `inputs` of the calls that use them.
    """

    kind: Kind
    name: str  # of the function, the module's class, the group or the variable
    start: int  # it holds `Graph.nodes[start:stop]`
    stop: int
    graph_nodes: list[Node]
    last_use: list[int]  # for each node of the graph, the index of its newest user
    owner: Any = None  # the module that was called, if it is still alive
    source: Source | None = None  # the expression that made the call, under `trace`
    activation: Any = None  # what `trace` recorded of it, such as its local variables
    parts: list[Node | Call] = field(default_factory=list)  # what is directly inside, oldest first
    depth: int = 0
    outer: weakref.ref[Call] | None = None  # weak, as a cycle would keep the Values alive

    @property
    def parent(self) -> Call | None:
        """The call around this one."""
        return self.outer() if self.outer else None

    @property
    def nodes(self) -> list[Node]:
        """Every node inside, at any depth, oldest first."""
        return self.graph_nodes[self.start : self.stop]

    @cached_property
    def inputs(self) -> list[Node]:
        """What came in: the nodes from outside that it uses, in the order of first use."""
        used = dict.fromkeys(operand for node in self.nodes for operand in node.operands)
        return [x for x in used if isinstance(x, Node) and x.index < self.start]

    @cached_property
    def outputs(self) -> list[Node]:
        """What went out: its nodes that are used later, or are the result."""
        return [node for node in self.nodes if self.last_use[node.index] >= self.stop]

    def lineage(self) -> Iterator[Call]:
        """This call, then those around it, out to the top."""
        call: Call | None = self
        while call:
            yield call
            call = call.parent

    def __contains__(self, node: Node) -> bool:
        return self.start <= node.index < self.stop

    def __repr__(self) -> str:
        return f"Call({self.kind} {self.name!r}, nodes {self.start} to {self.stop - 1})"
