"""The words on a box, and the line under a folded picture."""

import os.path
import re

from engine import ops
from engine.view.folding import Box
from engine.view.regions import Region
from engine.view.scene import Scene
from engine.view.text import INFIX, counted, printable

LONGEST_DEFINITION = 22


def title(scene: Scene, box: Box) -> str:
    """What a box is called."""
    if box.closed:
        return region_title(scene, box.closed)
    if box.kind in ("earlier", "later"):
        return counted(len(box.nodes), f"{box.kind} node")
    if len(box.outputs) == 1:
        return scene.names[box.outputs[0]]
    if box.kind == "leaves":
        return _family(scene, box) or "inputs"
    return f"{len(box.outputs):,} more"


def region_title(scene: Scene, region: Region) -> str:
    """A group's name, less what the frame around it says already."""
    name = scene.names.of_group(region.group)
    outer = scene.names.of_group(region.parent.group) if region.parent else ""
    return name.removeprefix(f"{outer}.") if outer else name


def subtitle(scene: Scene, box: Box) -> str:
    """How a node was made, or what a folded box holds."""
    if not box.folded:
        return _origin(scene, box)
    if box.kind in ("earlier", "later"):
        contents = "folded"
    elif all(node.rank == 0.0 for node in box.nodes):
        leaves = counted(len(box.nodes), "input")
        family = _family(scene, box) if box.kind == "more" else ""
        return f"of {family}" if family else leaves
    elif len({node.op for node in box.nodes}) == 1 and not box.closed:
        contents = f"{len(box.nodes):,} × {_op_name(box)}"
    else:
        contents = counted(len(box.nodes), "node")
    if box.closed and title(scene, box) != printable(box.closed.group.name):
        contents = f"{printable(box.closed.group.name)}, {contents}"
    if len(box.outputs) > 1:
        return contents if box.kind == "more" else f"{contents} → {len(box.outputs):,} values"
    output = scene.names[box.outputs[0]]
    return contents if output == title(scene, box) else f"{contents} → {output}"


def hidden(scene: Scene) -> str:
    """What the picture leaves out, and how to see it. Empty if it shows everything."""
    count = sum(len(box.nodes) for box in scene.boxes if box.folded)
    if not count:
        return ""
    kinds = {box.kind for box in scene.boxes}
    closed = [box.closed for box in scene.boxes if box.closed]
    ways = [f"open={scene.names.of_group(region.group)!r}" for region in closed[:1]]
    ways += [f"depth={region.depth}" for region in closed[:1]]
    ways += ["wide="] * ("more" in kinds) + ["limit="] * ("earlier" in kinds)
    return (
        f"{count:,} of {counted(len(scene.nodes), 'node')} are hidden in folded boxes. "
        f"To see more: {', '.join([*ways, 'focus='])}"
    )


def _origin(scene: Scene, box: Box) -> str:
    node = box.nodes[0]
    if node.rank == 0.0:
        return "constant" if node.op else "input"
    if scene.is_wide(node):
        operands = len(node.operands)
        size = counted(operands // 2, "pair") if node.op is ops.DOT else f"{operands:,}"
        return f"{_op_name(box)} of {size}"
    definition = scene.names.definition(node)
    if definition == scene.names[node] or len(definition) > LONGEST_DEFINITION:
        return _op_name(box)
    return f"= {definition}"


def _op_name(box: Box) -> str:
    op = box.nodes[0].op
    words = dict(zip(INFIX, ["add", "subtract", "multiply", "divide", "power"]))
    return words.get(op) or printable(op.name)


def _family(scene: Scene, box: Box) -> str:
    """The path that the names of some leaves share: `W[3]` for `W[3][0]`, `W[3][1]`, ..."""
    shared = os.path.commonprefix([scene.names[leaf] for leaf in box.nodes])
    whole_steps = re.match(r".*(?=[.\[])", shared)
    return whole_steps[0] if whole_steps else ""
