"""What is worth pointing out in a pass: closed gates, flat curves, infinities, stale gradients."""

from collections.abc import Iterator, Mapping, Sequence
from math import isfinite

from engine import ops
from engine.value import Value
from engine.view.chain_rule import NOTHING, Step
from engine.view.scene import Scene
from engine.view.text import ATOM, counted, number

Note = tuple[str, str]  # a heading and its text

SATURATED = 0.05  # of the steepest slope
_STEEPEST = {ops.tanh: 1.0, ops.sigmoid: 0.25}


def leftover_gradients(scene: Scene, gradients: Mapping[Value, float]) -> dict[Value, float]:
    """The leaves whose `.grad` holds something from another pass, with what this pass gives."""
    has_run = scene.root.grad == 1
    return {
        leaf: gradients[leaf]
        for leaf in scene.leaves
        if leaf.op is None
        and leaf is not scene.root
        and leaf.grad not in (0.0, gradients[leaf] if has_run else 0.0)
    }


def forgotten_zeroing(scene: Scene, leftovers: Mapping[Value, float]) -> list[str]:
    """The symptom and the cure, as two lines, or nothing if there are no leftovers."""
    if not leftovers:
        return []
    leaf, gradient = next(iter(leftovers.items()))
    symptom = f"{scene.names.phrase(leaf).within(ATOM)}.grad holds {number(leaf.grad)}"
    if scene.root.grad == 1:
        symptom += f", but this pass gives {number(gradient)}"
    else:
        symptom += f" from an earlier pass, and this one would add {number(gradient)}"
    if others := len(leftovers) - 1:
        symptom += f" (likewise {counted(others, 'other leaf', 'other leaves')})"
    return [f"{symptom}.", "Each backward() adds to the leaves: zero their gradients first."]


def forward(scene: Scene, nodes: Sequence[Value]) -> Iterator[Note]:
    """Where the forward pass of a result that is not finite went wrong."""
    for node in () if isfinite(scene.root.data) else nodes:
        computed = [x for x in node.operands if type(x) is not float and x.operands]
        if not isfinite(node.data) and all(isfinite(x.data) for x in computed):
            outcome = "The result is not finite, so backward() raises an ArithmeticError."
            yield "Not finite", f"{scene.names[node]} is {node.data}. {outcome}"


def backward(scene: Scene, node: Value, gradient: float, steps: Sequence[Step]) -> Iterator[Note]:
    """What happens as `node` passes its gradient on in these steps."""
    if gradient is NOTHING:
        return
    if node.op is ops.relu and node.inputs[0] <= 0:
        cause = f"The input of {scene.names[node]} is {number(node.inputs[0])}, not above 0."
        yield "Closed ReLU", f"{cause} So no gradient passes through it."
    elif node.op in (ops.MAXIMUM, ops.MINIMUM, ops.WHERE):
        yield from _not_selected(scene, node, steps)
    for step in steps:
        if node.op in _STEEPEST and step.local < SATURATED * _STEEPEST[node.op]:
            yield _saturated(scene, step)
        if isfinite(step.upstream) and isfinite(step.before) and not isfinite(step.after):
            yield _not_finite(scene, step)


def _not_selected(scene: Scene, node: Value, steps: Sequence[Step]) -> list[Note]:
    chosen = {step.operand for step in steps}
    choices = node.operands[1:] if node.op is ops.WHERE else node.operands
    variable = [x for x in choices if type(x) is not float and x.op is not ops.DETACH]
    losers = [scene.names[x] for x in variable if x not in chosen]
    gate = scene.names[node]
    return [
        ("Closed gate", f"{gate} did not select {x}, and passes it nothing.") for x in losers[:1]
    ]


def _saturated(scene: Scene, step: Step) -> Note:
    return f"Saturated {step.node.op.name}", (
        f"At {number(step.node.inputs[0])} the curve of {scene.names[step.node]} is nearly flat, "
        f"with a slope of {number(step.local)}. Little gradient passes, so learning is slow."
    )


def _not_finite(scene: Scene, step: Step) -> Note:
    cause = "The gradient overflows" if isfinite(step.local) else "There is no finite slope"
    return "Not finite", (
        f"{cause} at {scene.names[step.node]} = {step.node.op.show(step.node.inputs)}, so the "
        f"gradient of {scene.names[step.operand]} stops being finite here. If that reaches a "
        "leaf, backward() raises an ArithmeticError and changes no .grad."
    )
