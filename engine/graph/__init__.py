"""Any engine's graph as plain data."""

from engine.graph.model import Call, Listing, Node, Source

__all__ = ["Call", "Listing", "Node", "Source"]
