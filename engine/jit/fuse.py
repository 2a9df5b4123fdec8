"""Fusing: group one row's terms into a few kinds of instruction.

A term is *uniform* if it is the same for every row: an input or a literal. All others *vary*.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from engine.jit.lower import Program, Table
from engine.jit.terms import PRIMITIVES, Formula, Node

LOSS = -1  # takes an input's place in the product that adds up the loss
_LARGEST_FORMULA = 40
_UNIFORM = ("input", "literal")


class Map(NamedTuple):
    """A formula of a few terms."""

    formula: Formula
    operands: tuple[int, ...]


class Sum(NamedTuple):
    """The sum of uniform weights times varying operands."""

    weights: tuple[int, ...]
    operands: tuple[int, ...]
    as_eager: bool  # round each product, so that what is exactly 0 in eager code is here too


class Take(NamedTuple):
    """The input at an index of a table."""

    table: Table
    operands: tuple[int]


class Fused:
    """`instructions` compute terms. `products` and `scatters` add them up over the rows."""

    def __init__(self, program: Program, mean: bool) -> None:
        self.graph, self.nodes = program.graph, program.graph.nodes
        self.seed = self.graph.node("seed", 0).id  # the backward pass comes after it
        self.one, self.zero = (self.graph.node("filled", number).id for number in (1.0, 0.0))
        self._sums: dict[int, Sum] = {}
        self.results = self._checked(program.results, self.graph.checks)
        self.scatters = [(take, self._varying(term)) for take, term in program.scatters]

        scattered = [term for scatter in self.scatters for term in scatter]
        self._uses = self._count_uses([*self.results, *program.gradients.values(), *scattered])
        # (input, x, y): add x * y over the rows to the gradient of that input
        self.products = [(LOSS, self.results[0], self.seed)] if mean else []
        for target, term in sorted(program.gradients.items()):
            self.products += [(target, *self._factors(part)) for part in self._addends(term)]
        kept = [term for product in self.products for term in product[1:]]
        self.instructions = self._instructions({*self.results, *kept, *scattered})

    def is_uniform(self, term: int) -> bool:
        return self.nodes[term][0] in _UNIFORM

    def _varying(self, term: int) -> int:
        return self.graph.node("+", term, self.zero).id if self.is_uniform(term) else term

    def _checked(self, results: list[int], checks: list[int]) -> list[int]:
        """Add 0 × each check to the results, so that they are NaN if a check is not finite."""
        if not checks:
            return list(map(self._varying, results))
        terms = tuple(map(self._varying, dict.fromkeys(checks)))
        zeros = (self.graph.id_of(0.0),) * len(terms)
        poison = self.graph.node("checks").id
        self._sums[poison] = Sum(zeros, terms, as_eager=False)
        return [self.graph.node("+", result, poison).id for result in results]

    def _operands(self, term: int) -> tuple[int, ...]:
        if term in self._sums:
            return self._sums[term].operands
        node = self.nodes[term]
        return node[1:] if node[0] in PRIMITIVES else node[1:2] if node[0] == "take" else ()

    def _count_uses(self, roots: Iterable[int]) -> Counter[int]:
        uses = Counter(roots)
        for term in reversed(range(len(self.nodes))):
            if term in uses:
                for operand in self._operands(term):
                    uses[operand] += 1
        return uses

    def _addends(self, term: int) -> list[int]:
        """[a, b, c] for (a + b) + c, if nothing else needs a + b."""
        addends: list[int] = []
        while self.nodes[term][0] == "+" and (not addends or self._uses[term] == 1):
            _, term, last = self.nodes[term]
            addends.append(last)
        return [term, *reversed(addends)]

    def _factors(self, term: int) -> tuple[int, int]:
        """The term as a product of two varying ones."""
        name, *factors = self.nodes[term]
        if name == "*" and self._uses[term] == 1 and not any(map(self.is_uniform, factors)):
            return factors[0], factors[1]
        return self.one, self._varying(term)

    def _weighted(self, term: int) -> tuple[int, int]:
        """The term as a uniform weight times a varying one."""
        name, *factors = self.nodes[term]
        if name == "*" and self.is_uniform(factors[0]) != self.is_uniform(factors[1]):
            x, y = factors
            return (x, y) if self.is_uniform(x) else (y, x)
        return (term, self.one) if name in _UNIFORM else (self.graph.id_of(1.0), term)

    def _instructions(self, kept: set[int]) -> dict[int, Map | Sum | Take]:
        """Work back from the kept terms. One that a single formula uses becomes part of it."""
        users: dict[int, set[int | None]] = defaultdict(set, {term: {None} for term in kept})
        members: dict[int, list[int]] = {}
        found: dict[int, Map | Sum | Take] = {}
        for term in reversed(range(len(self.nodes))):
            if term not in users:
                continue
            name, formula = self.nodes[term][0], None
            if name == "+" and len(addends := self._addends(term)) > 2:
                weights, operands = zip(*map(self._weighted, addends))
                self._sums[term] = Sum(weights, operands, as_eager=term < self.seed)
            if term in self._sums:
                found[term] = self._sums[term]
            elif name == "take":
                found[term] = Take(self.nodes[term][2], (self.nodes[term][1],))
            elif name in PRIMITIVES:
                formula, *others = users[term]
                if others or formula is None or len(members[formula]) >= _LARGEST_FORMULA:
                    formula = term
                members.setdefault(formula, []).append(term)
            for operand in self._operands(term):
                users[operand].add(formula)
        found |= {term: self._map(parts[::-1]) for term, parts in members.items()}
        return dict(sorted(found.items()))

    def _map(self, terms: list[int]) -> Map:
        """Renumber the terms from 0, so that formulas that are alike become equal."""
        nodes: list[Node] = []
        places: dict[int, int] = {}
        operands: list[int] = []
        for term in terms:
            name, *parts = self.nodes[term]
            for part in parts:
                if part not in places:
                    places[part] = len(nodes)
                    if self.nodes[part][0] == "literal":
                        nodes.append(self.nodes[part])
                    else:
                        nodes.append(
                            ("uniform" if self.is_uniform(part) else "varying", len(operands))
                        )
                        operands.append(part)
            places[term] = len(nodes)
            nodes.append((name, *map(places.__getitem__, parts)))
        return Map(Formula(tuple(nodes), (len(nodes) - 1,)), tuple(operands))
