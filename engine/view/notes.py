"""What is worth pointing out in a backward pass."""

from collections.abc import Iterator, Mapping, Sequence
from math import isfinite

from engine import ops
from engine.backprop import NOTHING, SEED
from engine.value import Value
from engine.view.chain_rule import Step
from engine.view.scene import Scene
from engine.view.text import ATOM, counted, number

SATURATED = 0.05  # of the steepest slope
_STEEPEST = {ops.tanh: 1.0, ops.sigmoid: 0.25}


def leftover_gradients(scene: Scene, gradients: Mapping[Value, float]) -> dict[Value, float]:
    """The leaves whose `.grad` holds something from another pass, with what this pass gives."""
    has_run = scene.root.grad is SEED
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
    others = len(leftovers) - 1
    holds = f"{scene.names.phrase(leaf).within(ATOM)}.grad holds {number(leaf.grad)}"
    if scene.root.grad is SEED:
        symptom = f"{holds}, but this pass gives {number(gradient)}"
    else:
        symptom = f"{holds} from an earlier pass, and this one would add {number(gradient)}"
    return [
        symptom
        + f" (likewise {counted(others, 'other leaf', 'other leaves')})" * bool(others)
        + ".",
        "Each backward() adds to the leaves: zero their gradients first.",
    ]


def about_node(
    scene: Scene, node: Value, gradient: float, steps: Sequence[Step]
) -> Iterator[tuple[str, str]]:
    """A heading and a sentence for each thing that happens as `node` passes its gradient on."""
    if gradient is NOTHING or node.rank == 0.0:
        return
    names = scene.names
    if node.op is ops.relu and not steps and node.inputs[0] <= 0:
        yield (
            "Closed ReLU",
            (
                f"The input of {names[node]} is {number(node.inputs[0])}, which is not above 0. "
                "The gate is closed, and no gradient passes through it."
            ),
        )
    elif node.op in (ops.MAXIMUM, ops.MINIMUM, ops.WHERE):
        chosen = {step.operand for step in steps}
        choices = node.operands[node.op is ops.WHERE :]  # a condition is not a choice
        if losers := [x for x in choices if type(x) is not float and x not in chosen]:
            yield (
                "Closed gate",
                (f"{names[node]} did not select {names[losers[0]]}, and passes it no gradient."),
            )
    for step in steps:
        if node.op in _STEEPEST and step.local < SATURATED * _STEEPEST[node.op]:
            yield (
                f"Saturated {node.op.name}",
                (
                    f"At {number(node.inputs[0])} the curve of {names[node]} is nearly flat, with a "
                    f"slope of {number(step.local)}. Little gradient passes, so learning is slow."
                ),
            )
        if isfinite(step.upstream) and isfinite(step.before) and not isfinite(step.after):
            why = "The sum overflows" if isfinite(step.local) else "There is no finite slope"
            yield (
                "Not finite",
                (
                    f"{why} at {names[node]} = {node.op.show(node.inputs)}, so the gradient of "
                    f"{names[step.operand]} stops being finite here. If that reaches a leaf, "
                    "backward() raises an ArithmeticError and changes no .grad."
                ),
            )


def about_value(scene: Scene, node: Value) -> Iterator[tuple[str, str]]:
    """Where the forward pass of a result that is not finite went wrong."""
    if (
        not isfinite(scene.root.data)
        and not isfinite(node.data)
        and all(map(isfinite, node.inputs))
    ):
        yield (
            "Not finite",
            (
                f"{scene.names[node]} is {node.data}. The result is not finite either, "
                "so backward() raises an ArithmeticError."
            ),
        )
