"""Why does the loss not fall? `diagnose` reads the answer off the graph of one loss.

names      what the user calls each group of parameters
layers     finds the layers in the graph, whatever code built it
guessing   compares the loss with that of a model that only guesses
findings   the sicknesses, each with its test and its cure
report     the table, as text and for a notebook
plot       the histograms
"""

import sys
from typing import Any

from engine import Value, backprop
from engine.graph import is_value
from nn.diagnosis.findings import find_sicknesses
from nn.diagnosis.layers import Network
from nn.diagnosis.names import parameter_groups
from nn.diagnosis.report import Diagnosis

__all__ = ["diagnose", "Diagnosis"]


def diagnose(model: Any, loss: Value) -> Diagnosis:
    """Report on each layer of `model` over all the rows in `loss`, and name what is wrong.

    `model` is a module, the lists, dicts or arrays that hold its weights, or a function that uses
    them. `loss` is a Value, before or after its `backward()`. No `.grad` is changed.
    """
    if is_value(loss) and not isinstance(loss, Value):
        raise TypeError(
            "diagnose reads only graphs of engine.Value, and this loss is of another engine. "
            "draw, explain and gradcheck do take your own engine"
        )
    if not isinstance(loss, Value):
        raise TypeError(
            f"diagnose(model, loss) needs the loss as a Value, got {loss!r:.60}. Compute it for "
            "some rows, as in engine.mean(map(loss, X[:32], y[:32])), without .data"
        )
    caller = sys._getframe(1)
    groups = parameter_groups(model, {**caller.f_globals, **caller.f_locals})
    graph = backprop.nodes(loss)
    if any(node.op.name.startswith("jit") for node in graph if node.operands):
        raise TypeError(
            "a compiled loss is one node, which hides the layers. Compute it without jit for some "
            "rows, as in engine.mean(map(loss, X[:32], y[:32]))"
        )
    network = Network(graph, groups)
    return Diagnosis(network, find_sicknesses(network))
