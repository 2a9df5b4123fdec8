"""The gradient checker. Read it in this order: checker.py, totals.py, differences.py, rules.py."""

from engine.check.checker import gradcheck
from engine.check.report import GradientError

__all__ = ["gradcheck", "GradientError"]
