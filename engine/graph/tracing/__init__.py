"""`with trace():` notes the expression, the call and the local names of each new node."""

from engine.graph.tracing.records import Activation, Place, Sources
from engine.graph.tracing.tracer import trace

__all__ = ["Activation", "Place", "Sources", "trace"]
