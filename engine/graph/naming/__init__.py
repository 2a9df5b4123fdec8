"""What the nodes and calls of a graph are called."""

from engine.graph.naming.names import Names, printable
from engine.graph.naming.variables import CallersVariables, TracedVariables

__all__ = ["CallersVariables", "Names", "TracedVariables", "printable"]
