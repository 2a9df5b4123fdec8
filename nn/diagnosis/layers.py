"""Finding the layers of a network in the graph of its loss.

The graph is read, not the code, so modules, plain functions and NumPy arrays all look alike. A
*product* multiplies something by a weight. A *total* is the end of a chain of additions that
products go into: one neuron's weighted sum on one row. A layer is the totals of one group of
weights, and its activations are the first gates or squashing functions that follow them.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain, repeat
from os.path import commonprefix
from typing import Any, NamedTuple

from engine import Value, backprop, ops
from engine.graph import is_closed, is_gate, is_saturated, is_squashing
from nn.diagnosis.names import Group, name_of


class Total(NamedTuple):
    node: Value
    unit: Value  # its first weight, which is the same for this neuron on every row
    inputs: int  # how many products it adds up
    depth: int  # how many totals lie on the longest way to it, itself included


@dataclass(eq=False)
class Layer:
    name: str
    parameters: list[Value]
    totals: list[Total] = field(default_factory=list)  # none for a bias or an embedding
    activations: dict[Value, Value] = field(default_factory=dict)  # each with its unit
    hidden: bool = False  # whether some layer takes its outputs

    @property
    def outputs(self) -> list[Value]:
        return list(self.activations) or [total.node for total in self.totals]

    @property
    def activation(self) -> str:
        return ", ".join(sorted({node.op.name for node in self.activations}))

    @property
    def gates(self) -> list[Value]:
        return [node for node in self.activations if is_gate(node.op)]

    @property
    def squashers(self) -> list[Value]:
        return [node for node in self.activations if is_squashing(node.op)]

    def closed(self) -> list[Value]:
        return [node for node in self.gates if is_closed(node)]

    def saturated(self) -> list[Value]:
        return [node for node in self.squashers if is_saturated(node)]

    def dead_units(self) -> tuple[int, int]:
        """How many gated units are closed on every row, and how many there are."""
        units = {self.activations[node] for node in self.gates}
        alive = {self.activations[node] for node in self.gates if not is_closed(node)}
        return len(units - alive), len(units)


class Network:
    """The graph of a loss, its true gradients, and its layers from the first to the last."""

    def __init__(self, graph: list[Value], groups: list[Group]) -> None:
        self.graph, self.loss, self.gradients = graph, graph[-1], backprop.sweep(graph)
        self.parameters = [parameter for group in groups for parameter in group.parameters]
        self.uses = Counter(chain([self.loss], *(node.operands for node in graph)))
        self._groups = groups
        self._group_of = {p: group.name for group in groups for p in group.parameters}
        self._weights = self._find_products()
        self._ends = self._ends_of_sums()
        self._hidden = self._inputs_to_products()
        self.totals = self._find_totals()
        self.layers = self._sort_into_layers()
        self._attach_activations()

    @property
    def outputs(self) -> list[Total]:
        """The totals that no other layer takes: what the model predicts."""
        return [total for node, total in self.totals.items() if node not in self._hidden]

    def gradient_of(self, node: Value) -> float:
        return float(self.gradients.get(node, 0.0))

    def _find_products(self) -> dict[Value, Value]:
        """Each product, with its first weight."""
        # Where an embedding meets a matrix, both factors are parameters. The weights are those
        # that every row uses alike or, failing that, those that were made later.
        self._rank = {
            group.name: (
                len({self.uses[parameter] for parameter in group.parameters}) == 1,
                next(iter(group.parameters)).serial,
            )
            for group in self._groups
        }
        weights: dict[Value, Value] = {}
        for node in self.graph:
            if not (pairs := _pairs(node.op, len(node.operands))):
                continue
            factors = [node.operands[place] for place in pairs[0]]
            if found := [x for x in factors if isinstance(x, Value) and x in self._group_of]:
                weight = max(found, key=self._rank_of)
                other = factors[factors[0] is weight]
                if _is_multiple_of(other, weight):  # a penalty such as 0.01 * w * w
                    weights.pop(other, None)
                else:
                    weights[node] = weight
        return weights

    def _rank_of(self, weight: Value) -> tuple[bool, int]:
        return self._rank[self._group_of[weight]]

    def _ends_of_sums(self) -> dict[Value, Value]:
        """For each node that goes into a chain of additions and nowhere else, the chain's end."""
        ends: dict[Value, Value] = {}
        for node in reversed(self.graph):
            if node.op in (ops.ADD, ops.SUM):
                terms = [x for x in node.operands if isinstance(x, Value) and self.uses[x] == 1]
                ends.update(dict.fromkeys(terms, ends.get(node, node)))
        return ends

    def _inputs_to_products(self) -> set[Any]:
        inputs: set[Any] = set()
        for node in reversed(self.graph):
            if node in self._weights or node in inputs:
                inputs.update(node.operands)
        return inputs

    def _find_totals(self) -> dict[Value, Total]:
        products = defaultdict(list)
        for node in self._weights:
            products[self._ends.get(node, node)].append(node)
        deep = self._groups_fed_by_products()
        totals: dict[Value, Total] = {}
        depths: dict[Value, int] = {}
        for node in self.graph:
            below = max(map(depths.get, node.operands, repeat(0)), default=0)
            depths[node] = below + (node in products)
            if node in products:
                weights = map(self._weights.__getitem__, products[node])
                unit = max(weights, key=lambda w: (self._group_of[w] in deep, self._rank_of(w)))
                inputs = sum(len(_pairs(x.op, len(x.operands))) for x in products[node])
                totals[node] = Total(node, unit, inputs, depths[node])
        return totals

    def _groups_fed_by_products(self) -> set[str]:
        """A total such as `W @ h + U @ x` belongs to W, through which the gradient goes back."""
        groups: set[str] = set()
        after_product: set[Value] = set()
        for node in self.graph:
            is_fed = not after_product.isdisjoint(node.operands)
            if is_fed or node in self._weights:
                after_product.add(node)
            if is_fed and node in self._weights:
                groups.add(self._group_of[self._weights[node]])
        return groups

    def _sort_into_layers(self) -> list[Layer]:
        """A group is one layer, unless its units start at different depths, as in a flat list."""
        starts: dict[Value, int] = {}
        for total in self.totals.values():
            starts[total.unit] = min(total.depth, starts.get(total.unit, total.depth))
        found: dict[str, dict[int, list[Total]]] = defaultdict(lambda: defaultdict(list))
        for total in self.totals.values():
            found[self._group_of[total.unit]][starts[total.unit]].append(total)
        layers = []
        for group in self._groups:
            parts = list(found[group.name].values()) or [[]]
            whole = Layer(group.name, list(group.parameters), parts[0])
            layers += [whole] if len(parts) == 1 else self._split(group, parts)
        for layer in layers:
            layer.hidden = any(total.node in self._hidden for total in layer.totals)
        return sorted(layers, key=lambda layer: min(x.serial for x in layer.parameters))

    def _split(self, group: Group, parts: list[list[Total]]) -> list[Layer]:
        layers = [Layer("", [], totals) for totals in parts]
        layer_of = {total.node: layer for layer in layers for total in layer.totals}
        left = dict(group.parameters)
        for node in self.graph:
            if layer := layer_of.get(self._ends.get(node, node)):
                layer.parameters += [x for x in node.operands if left.pop(x, None)]
        layers.append(Layer("", list(left)))
        for layer in layers:
            layer.parameters = layer.parameters or [total.unit for total in layer.totals[:1]]
        layers = [layer for layer in layers if layer.parameters]
        for layer in layers:
            layer.name = _name_of_part(group, layer.parameters)
        return layers

    def _attach_activations(self) -> None:
        layer_of = {total.node: layer for layer in self.layers for total in layer.totals}
        # For each node, the nearest total before it and how many ops away that is. There may be
        # a few between a total and its activation, such as those of a normalisation.
        nearest: dict[Value, tuple[int, Total]] = {}
        for node in self.graph:
            if node in self.totals:
                nearest[node] = 0, self.totals[node]
            elif sources := [nearest[x] for x in node.operands if x in nearest]:
                distance, total = min(sources, key=lambda source: source[0])
                if not _is_activation(node):
                    nearest[node] = distance + 1, total
                elif distance == 0 or node in self._hidden:  # else it is the loss's, as in a hinge
                    layer_of[total.node].activations[node] = total.unit


@lru_cache(maxsize=64)
def _pairs(op: Any, count: int) -> list[tuple[int, int]]:
    """The places of the operands that the op multiplies together."""
    return [(0, 1)] if op is ops.MUL else op.pairs(count) if count else []


def _is_multiple_of(node: Any, weight: Value) -> bool:
    if getattr(node, "op", None) is ops.MUL:
        return all(x is weight or not isinstance(x, Value) for x in node.operands)
    return node is weight


def _is_activation(node: Value) -> bool:
    alone = sum(isinstance(operand, Value) for operand in node.operands) == 1
    return alone and (is_gate(node.op) or is_squashing(node.op))


def _name_of_part(group: Group, parameters: list[Value]) -> str:
    """`ws[2]` if that is what these parameters are, or else the first and the last of them."""
    wanted = set(parameters)
    paths = [path for parameter, path in group.parameters.items() if parameter in wanted]
    shared = tuple(commonprefix(paths))
    if sum(path[: len(shared)] == shared for path in group.parameters.values()) == len(paths):
        return name_of(shared)
    return f"{name_of(paths[0])} to {name_of(paths[-1])}"
