"""Reads the graph of an engine that somebody else wrote, as it is."""

from engine.graph.foreign.layout import (
    Layout,
    Unreadable,
    is_value,
    layout_of,
    leaf_maker,
    nodes_behind,
)
from engine.graph.foreign.measure import ForeignOp
from engine.graph.foreign.reader import read_nodes
from engine.graph.foreign.sweeps import clear_gradients, own_gradients, preserved, sweep_of
from engine.graph.foreign.vocabulary import op_named

__all__ = [
    "ForeignOp", "Layout", "Unreadable", "clear_gradients", "is_value", "layout_of", "leaf_maker",
    "nodes_behind", "op_named", "own_gradients", "preserved", "read_nodes", "sweep_of",
]  # fmt: skip
