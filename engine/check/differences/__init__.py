"""Measures a slope from the values of a function alone.

central.py    the textbook formula, and the four ways in which it goes wrong
curve.py      a function of one number, sampled at steps of growing length
slope.py      the outcome: a slope for each side, and a bound on their error
adaptive.py   chooses the step
noise.py      finds rounding that is hidden inside the function
"""

from engine.check.differences.adaptive import measure
from engine.check.differences.central import central_difference
from engine.check.differences.curve import OUTSIDE_DOMAIN, Curve, largest
from engine.check.differences.slope import Slope

__all__ = ["central_difference", "measure", "Curve", "Slope", "OUTSIDE_DOMAIN", "largest"]
