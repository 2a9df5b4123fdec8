"""Seeing backprop: `steps` lists it, `draw` pictures it, `explain` plays it.

text, names, formulas   how numbers, nodes and rules are worded
chain_rule              steps: the real sweep, edge by edge
regions, folding, scene which boxes stand for which nodes
diagram, layout, picture    draw: from boxes to DOT to an image
notes, story, page      explain: the frames that stepper.js plays
"""

from engine.view.chain_rule import steps
from engine.view.page import explain
from engine.view.picture import draw

__all__ = ["draw", "explain", "steps"]
