"""A node has the gradient that it holds, and the gradient that it should. This compares them."""

from engine.graph.auditing.audit import Audit
from engine.graph.auditing.evidence import Evidence

__all__ = ["Audit", "Evidence"]
