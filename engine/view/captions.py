"""The words on a box, and the line under a folded picture."""

import os.path
import re

from engine import ops
from engine.value import Value
from engine.view.folding import Box
from engine.view.regions import Region
from engine.view.scene import Scene
from engine.view.text import counted, printable

LONGEST_DEFINITION = 22
_WORDS = {"+": "add", "-": "subtract", "*": "multiply", "/": "divide", "**": "power"}
_WORDS["affine"] = "products + bias"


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


def mention(scene: Scene, box: Box) -> str:
    """What a sentence calls a box, where no frame around it tells it from its namesakes."""
    if not box.folded:
        return title(scene, box)
    if box.closed:
        return f"“{scene.names.of_group(box.closed.group)}”"
    place = f" in {region_title(scene, box.around)}" if box.around.parent else ""
    return f"“{title(scene, box)}”{place}"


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
    elif all(not node.operands for node in box.nodes):
        family = _family(scene, box) if box.kind == "more" else ""
        return f"of {family}" if family else counted(len(box.nodes), "leaf", "leaves")
    elif len({node.op for node in box.nodes}) == 1 and not box.closed:
        contents = f"{len(box.nodes):,} × {_op_name(box)}"
    else:
        contents = counted(len(box.nodes), "node")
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
    ways = []
    if closed:
        ways = [f"open={scene.names.of_group(closed[0].group)!r}", f"depth={closed[0].depth}"]
    ways += ["wide"] * ("more" in kinds) + ["limit"] * ("earlier" in kinds)
    return (
        f"{count:,} of {counted(len(scene.nodes), 'node')} are hidden in folded boxes. "
        f"Options that show more: {', '.join([*ways, 'focus'])}."
    )


def is_spelled_out(scene: Scene, node: Value) -> bool:
    """Whether the node's box has room to name its operands."""
    return len(scene.names.definition(node)) <= LONGEST_DEFINITION


def _origin(scene: Scene, box: Box) -> str:
    node = box.nodes[0]
    if not node.operands:
        return "constant" if node.op else "parameter" if scene.names.in_module(node) else "input"
    if scene.is_wide(node):
        operands = len(node.operands)
        if node.op is ops.AFFINE:
            return f"{counted(operands // 2, 'product')} + bias"
        size = counted(operands // 2, "pair") if node.op is ops.DOT else f"{operands:,}"
        return f"{_op_name(box)} of {size}"
    definition = scene.names.definition(node)
    adds_something = is_spelled_out(scene, node) and definition != scene.names[node]
    return f"= {definition}" if adds_something else _op_name(box)


def _op_name(box: Box) -> str:
    name = box.nodes[0].op.name
    return _WORDS.get(name) or printable(name)


def _family(scene: Scene, box: Box) -> str:
    """The path that the names of some leaves share: `W[3]` for `W[3][0]`, `W[3][1]`, ..."""
    shared = os.path.commonprefix([scene.names[leaf] for leaf in box.nodes])
    whole_steps = re.match(r".*(?=[.\[])", shared)
    return whole_steps[0] if whole_steps else ""
