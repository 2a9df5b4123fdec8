"""The graph's groups as a tree of regions."""

from __future__ import annotations

import weakref
from collections.abc import Container, Iterator
from functools import cached_property
from itertools import chain, groupby
from operator import attrgetter

from engine.support.groups import group
from engine.value import Value


class Region:
    """An unbroken run of nodes made inside one group. The top region is the whole graph.

    Since nothing else was made in between, folding a region into one box never makes a cycle.
    """

    def __init__(self, source: group, parent: Region | None) -> None:
        self.group = source
        self._parent = parent and weakref.ref(parent)  # a cycle would keep the graph alive
        self.depth: int = parent.depth + 1 if parent else 0
        self.parts: list[Value | Region] = []  # what is directly inside, oldest first
        self.nodes: list[Value] = []  # every node inside, at any depth

    @property
    def parent(self) -> Region | None:
        """The region around this one."""
        return self._parent() if self._parent else None

    @cached_property
    def operands(self) -> list[Value]:
        """What the region takes from outside."""
        used = dict.fromkeys(chain.from_iterable(node.operands for node in self.nodes))
        return [
            x
            for x in used
            if type(x) is not float and (x.serial < self.nodes[0].serial or not x.operands)
        ]

    def lineage(self) -> Iterator[Region]:
        """This region, then those around it."""
        region: Region | None = self
        while region:
            yield region
            region = region.parent

    def shared_with(self, other: Region) -> Region:
        """The smallest region that holds both."""
        around = set(self.lineage())
        return next(region for region in other.lineage() if region in around)

    def units(self, opened: Container[Region]) -> Iterator[tuple[Value | Region, Region]]:
        """The nodes and closed regions that one sees, newest first, each with the region around."""
        stack = [(self, reversed(self.parts))]
        while stack:
            region, parts = stack[-1]
            for part in parts:
                if type(part) is Region and part in opened:
                    stack.append((part, reversed(part.parts)))
                    break
                yield part, region
            else:
                stack.pop()


def find_regions(inner_nodes: list[Value]) -> list[Region]:
    """Every region, in the order in which they were entered. The first is the top."""
    regions = [Region(group(""), None)]
    entered = regions[:]
    for innermost, run in groupby(inner_nodes, attrgetter("group")):
        path: list[group] = []
        while innermost:
            path.append(innermost)
            innermost = innermost.parent
        for depth, source in enumerate(reversed(path), start=1):
            if depth == len(entered) or entered[depth].group is not source:
                regions.append(Region(source, entered[depth - 1]))
                entered[depth - 1].parts.append(regions[-1])
                entered[depth:] = regions[-1:]
        del entered[len(path) + 1 :]
        nodes = list(run)
        entered[-1].parts += nodes
        for region in entered:
            region.nodes += nodes
    return regions
