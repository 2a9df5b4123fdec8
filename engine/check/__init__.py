"""The gradient checker. Read differences/central.py first, and then checker.py.

differences/   measures a slope from the values of a function alone
totals/        compares the gradients of a whole function with those slopes
rules/         tests the rule of each of our ops on its own, and finds the cause of a failure
learners/      does the same for someone else's engine
results/       the report and the error
"""

from engine.check.checker import gradcheck
from engine.check.results.errors import GradientError

__all__ = ["gradcheck", "GradientError"]
