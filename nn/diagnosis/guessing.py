"""How the loss compares with that of a model that only guesses."""

from collections import defaultdict
from math import inf, log, nan
from typing import NamedTuple

from engine import Value, ops
from engine.op import UNDEFINED
from nn.diagnosis.layers import Network


class Classifier(NamedTuple):
    loss: float  # the mean of -log of the probability that it gives to the right class
    classes: int
    rows: int


def loss_if_outputs_were_zero(network: Network) -> float:
    """The loss of no opinion at all. For a classifier, that is uniform guessing."""
    return _replay(network.graph, {total.node: 0.0 for total in network.outputs})


def share_of_guessing(network: Network) -> float:
    """The loss as a share of that of guessing: 1 or more if nothing is learned, and 0 at best.

    Guessing is the better of giving 0, and giving the model's average output on every row.
    """
    if network.loss.data == 0:
        return 0.0
    outputs = defaultdict(list)
    for total in network.outputs:
        outputs[total.unit].append(total.node)
    guesses = [loss_if_outputs_were_zero(network)]
    if any(len(nodes) > 1 for nodes in outputs.values()):
        averages: dict[Value, float] = {}
        for nodes in outputs.values():
            averages |= dict.fromkeys(nodes, sum(node.data for node in nodes) / len(nodes))
        guesses.append(_replay(network.graph, averages))
    best = min((guess for guess in guesses if guess == guess), default=0.0)
    return network.loss.data / best if best > 0 and network.loss.data > 0 else inf


def _replay(graph: list[Value], changed: dict[Value, float]) -> float:
    """The result if some nodes had held other numbers, or NaN if it is undefined there."""
    for node in graph:
        if node not in changed and not changed.keys().isdisjoint(node.operands):
            try:
                changed[node] = node.op.evaluate(list(map(changed.get, node.operands, node.inputs)))
            except UNDEFINED:
                return nan
    return changed.get(graph[-1], graph[-1].data)


def as_classifier(network: Network) -> Classifier | None:
    """What the loss says of the model, if it is a cross-entropy in any spelling."""
    if rows := _softmax_rows(network.graph):
        mean = sum(row.loss for row in rows) / len(rows)
        return Classifier(mean, max(row.classes for row in rows), len(rows))
    # Binary and soft targets hide the right class, but outputs of 0 are still uniform guessing.
    used = {node.op for node in network.graph}
    has_logs = used & {ops.log, ops.log1p} and used & {ops.sigmoid, ops.exp}
    if (has_logs or ops.LOGSUMEXP in used) and (outputs := network.outputs):
        units, uniform = len({x.unit for x in outputs}), loss_if_outputs_were_zero(network)
        if uniform > 0:
            classes = max(units, 2)
            mean = network.loss.data / uniform * log(classes)
            return Classifier(mean, classes, len(outputs) // units)
    return None


def _softmax_rows(graph: list[Value]) -> list[Classifier]:
    """One row for each softmax of which the loss takes the logarithm of one probability."""
    found: dict[Value, list[Classifier]] = defaultdict(list)  # by the softmax's denominator
    for node in graph:
        operands = node.operands
        if node.op is ops.SUB:  # logsumexp(logits) - logit, or the other way round
            for total, logit in operands, operands[::-1]:
                if _op(total) is ops.LOGSUMEXP and any(x is logit for x in total.operands):
                    found[total].append(Classifier(abs(node.data), len(total.operands), 1))
        elif node.op is ops.log and _op(operands[0]) is ops.DIV:  # log(exp(logit) / total)
            share, total = operands[0].operands
            if _op(share) is ops.exp:
                found[total].append(Classifier(-node.data, _count_exps(total), 1))
    return [rows[0] for rows in found.values() if len(rows) == 1 and rows[0].classes > 1]


def _op(operand: object) -> object:
    return getattr(operand, "op", None)


def _count_exps(total: Value) -> int:
    terms = [total]
    for term in terms:
        if _op(term) in (ops.ADD, ops.SUM):
            terms += term.operands
    return sum(_op(term) is ops.exp for term in terms)
