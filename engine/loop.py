"""Where a training loop and a compiler meet.

`nn.fit` and `engine.jit` do not import each other. `fit` shows the compiler a `Run`, and gets back
a `Trainer`. What both must do alike is written here once: when to stop, how to clip, and which
losses to refuse.
"""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from itertools import filterfalse
from typing import Any, Protocol, runtime_checkable

from engine.backprop import nodes
from engine.op import Real
from engine.ops import minimum
from engine.value import Value

PATIENCE = 10  # converged: this many steps in a row each moved the loss by at most the tolerance
BLOW_UP = 1e12  # diverged: the loss has grown to this many times its first size
CLIP_EPSILON = 1e-6  # keeps a gradient of 0 from dividing by 0, as in PyTorch

# (weight, gradient, *state) -> (weight, *state), for one parameter
Update = Callable[..., tuple[Real, ...]]


class Optimizer(Protocol):
    """What a compiler needs of an `nn.Optimizer`."""

    params: list[Value]
    lr: float
    steps: int
    state: Sequence[Sequence[float]]  # a column for each number that it remembers of a parameter

    def rule(self, lr: Real, step: Real) -> Update:
        """The update for step 1, 2, ... While it runs, `.lr` is `lr` and `.steps` is `step - 1`."""

    def store(self, weights: Sequence[float], state: Sequence[Sequence[float]], steps: int) -> None:
        """Take on the outcome of whole steps. Ctrl-C cannot leave this half done."""


class Run(Protocol):
    """One call of `fit`: its settings, and how far it has come."""

    @property
    def optimizer(self) -> Optimizer: ...

    columns: list[Any]  # as the user gave them, so rows may differ in length. Empty: no data
    batch_size: int  # the rows in one step
    shuffled: bool  # if not, every step takes all the rows in order
    follows_rule: bool  # False if the optimiser has a `step` or `zero_grad` of its own
    schedule: Callable[[int], float] | None
    callback: Callable[[int, float], object] | None  # `fit` calls it; it may change anything
    clip: float | None
    tolerance: float  # negative if there is none
    losses: list[float]  # one for each step taken
    calm: float  # see `count_calm`

    def steps_ahead(self) -> int:
        """How many steps may be taken before the callback is due or the run ends."""

    def rates(self, steps: int) -> Sequence[float]:
        """The learning rates of the next steps, or fewer if the schedule fails at one of them.

        The schedule is asked once for each step. Ask for more than one rate only if the schedule
        reads nothing that a step changes.
        """

    def forget_rates(self) -> None:
        """Drop the rates beyond the next step's, so that the schedule is asked for them again."""

    def rows(self, steps: int) -> Sequence[int]:
        """The row numbers of the next batches, end to end. Asking does not use them up."""

    def record(self, losses: list[float], calm: float) -> None:
        """Note steps that have been taken, and stored in the optimiser."""


class Trainer(Protocol):
    """Takes the steps of one `Run`. `fit` takes, in Python, each step that it declines."""

    def advance(self) -> bool:
        """Take from 1 to `run.steps_ahead()` steps, or give False and take none.

        A step is declined if it cannot be compiled, or if anything in it is not finite, or if
        the loss blew up. Afterwards `.data`, `.grad` and the optimiser are as eager code leaves
        them, with the gradient clipped.
        """

    def backward(self, rows: Sequence[int]) -> float:
        """Add the gradient of these rows' mean loss to each parameter's `.grad`; give the loss."""


@runtime_checkable
class Compiled(Protocol):
    """A loss that can take steps by itself, as `engine.jit` gives."""

    def trainer(self, run: Run) -> Trainer:
        """The trainer for this run. It applies a `LossCheck` to what the loss reads."""


# The compiler runs the next three on its stand-ins, so they are plain arithmetic.


def count_calm(calm: Real, previous: Real, loss: Real, tolerance: Real) -> Real:
    """For how many steps in a row the loss has now stayed within the tolerance."""
    return (calm + 1) * (abs(loss - previous) <= tolerance)


def blew_up(first: Real, loss: Real) -> Real:
    """Whether the loss has grown so far beyond the first one that training has diverged."""
    return loss > BLOW_UP * (abs(first) + 1)


def clip_factor(norm: Real, max_norm: Real) -> Real:
    """What to multiply a gradient of length `norm` by, so that it is at most `max_norm` long."""
    return minimum(1.0, max_norm / (norm + CLIP_EPSILON))


class LossCheck:
    """Refuses a loss that would train to a wrong answer, or not at all, without a word.

    Both methods take the Values that the loss was computed from. Those may be its whole graph,
    or only the Values that the function found outside itself.
    """

    def __init__(self, function: Callable[..., Real], parameters: Iterable[Value]) -> None:
        self.function, self.parameters = function, set(parameters)
        self._frozen: set[Value] = set()  # old nodes that are known to have no parameter in them

    def refuse_stale(self, values: Iterable[Value], started: int) -> None:
        """Refuse a node that was made from a parameter before `next_serial()` gave `started`.

        Such a node keeps its number while the parameter moves on.
        """
        others = filterfalse(self.parameters.__contains__, values)
        old = [x for x in others if x.operands and x.serial < started and x not in self._frozen]
        for node in reversed(old):  # the newest is the one that the function itself uses
            if node not in self._frozen:
                graph = nodes(node)
                if not self.parameters.isdisjoint(graph):
                    raise TypeError(
                        f"{self._describe(node)} was computed outside this call of the loss "
                        "function, so it would keep its number while the parameters in it move. "
                        "Compute it inside the function, or detach() it to hold it fixed"
                    )
                self._frozen.update(graph)

    def reaches_a_parameter(self, values: Iterable[Value]) -> bool:
        return not self.parameters.isdisjoint(values)

    def refuse_unreached(self, values: Iterable[Value]) -> None:
        if not self.reaches_a_parameter(values):
            raise ValueError(not_reached("the loss", "the optimiser's parameters"))

    def _describe(self, node: Value) -> str:
        name = node.label or _variable_holding(node, self.function)
        made = f"{node.op.show(node.inputs)} = {node.data:.6g}"
        return f"{name} ({made})" if name else f"the node {made}"


def not_reached(result: str, parameters: str) -> str:
    """Why `result` may depend on none of `parameters`, for `fit`, `diagnose` and `gradcheck`."""
    return (
        f"{result} depends on none of {parameters}. Either they belong to another model, as when "
        "the cell that makes the model is run again: then take model.parameters() anew, and make "
        "a new optimiser. Or the graph is cut on the way, by .data or detach(), as in "
        "Value(model(x).data): then compute with the Values themselves"
    )


def _variable_holding(node: Value, function: Callable[..., Real]) -> str | None:
    """The name under which `function` can see `node`, alone or in a list."""
    variables: dict[str, object] = dict(getattr(function, "__globals__", {}))
    if closure := getattr(function, "__closure__", None):
        for name, cell in zip(function.__code__.co_freevars, closure):
            with suppress(ValueError):  # a variable that has no value yet
                variables[name] = cell.cell_contents
    for name, held in reversed(variables.items()):
        if name.startswith("_"):  # a notebook keeps its outputs under such names
            continue
        if held is node:
            return name
        for index, item in enumerate(held if isinstance(held, (list, tuple)) else ()):
            if item is node:
                return f"{name}[{index}]"
    return None
