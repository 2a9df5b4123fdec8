"""Reads the graph of an engine that somebody else wrote, as it is."""

from engine.graph.foreign.layout import Layout, Unreadable, is_value, layout_of, nodes_behind
from engine.graph.foreign.sweeps import clear_gradients, preserved, sweep_of
from engine.graph.foreign.vocabulary import op_named

__all__ = [
    "Layout", "Unreadable", "clear_gradients", "is_value", "layout_of", "nodes_behind", "op_named",
    "preserved", "sweep_of",
]  # fmt: skip
