"""Seeing backprop: `steps` lists it, `draw` pictures it, and `explain` walks through it.

All three read a graph through `engine.graph`, so they serve any engine.

words/              what is said of a step, written once for all three
chain_rule          steps: the real sweep, edge by edge
scene/              which boxes and arrows stand for one call
diagram, layout     from boxes to DOT, and from DOT to positions or an image
picture             draw
page/               explain
"""

from engine.view.chain_rule import steps
from engine.view.page.stepper import explain
from engine.view.picture import draw

__all__ = ["draw", "explain", "steps"]
