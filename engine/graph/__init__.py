"""Any engine's graph as plain data: nodes, names, calls, and true and held gradients.

Start with model.py, which has the data, and reading.py, which makes it. The pictures, the checker
and `nn.diagnose` all build on this package, and so work on a learner's own engine too.
"""

from engine.graph.auditing import Audit
from engine.graph.auditing.numbers import number
from engine.graph.foreign import Unreadable, is_value
from engine.graph.model import Call, Listing, Node, Source
from engine.graph.naming import Names, printable
from engine.graph.reading import Graph, read, run
from engine.graph.symptoms import (
    Symptom,
    is_closed,
    is_gate,
    is_saturated,
    is_squashing,
    not_zeroed,
    symptoms,
)
from engine.graph.tracing import trace

__all__ = [
    "Audit", "Call", "Graph", "Listing", "Names", "Node", "Source", "Symptom", "Unreadable",
    "is_closed", "is_gate", "is_saturated", "is_squashing", "is_value", "not_zeroed", "number",
    "printable", "read", "run", "symptoms", "trace",
]  # fmt: skip
