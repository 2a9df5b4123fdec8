"""Optimisers: rules that move parameters against their gradients. The formulas are PyTorch's."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

from engine import Value
from engine.backprop import store
from engine.loop import Update, clip_factor
from engine.op import Real
from engine.support.numbers import as_number
from nn.parameters import flatten, not_a_leaf


class Optimizer:
    """Applies `rule` to each parameter. `state` has a column for each number that it remembers."""

    def __init__(self, params: Iterable[Any], lr: float, remembers: int = 0) -> None:
        self.params = _leaves(params)
        if not self.params:
            raise ValueError("the optimiser got no parameters")
        self.lr = in_range("lr", lr)
        self.steps = 0
        self.state: Sequence[Sequence[float]] = [[0.0] * len(self.params)] * remembers

    def rule(self, lr: Real, step: Real) -> Update:
        """The function `(weight, gradient, *state) -> (weight, *state)` for step 1, 2, ...

        It is plain arithmetic, so the compiler can run it on its stand-ins.
        """
        raise NotImplementedError

    def step(self) -> None:
        """Update every parameter from its `.grad`. If the rule fails for one, none is changed."""
        update = self.rule(float(self.lr), self.steps + 1)
        weights, gradients = weights_of(self.params), _gradients(self.params)
        width = 1 + len(self.state)
        numbers: list[float] = []
        try:
            for outcome in map(update, weights, gradients, *self.state):
                if isinstance(outcome, float) or len(outcome) != width:
                    raise TypeError(
                        f"the update of {type(self).__name__} must return a tuple of {width}: the "
                        f"weight, and each number that it remembers. It returned {outcome!r:.60}"
                    )
                numbers += outcome
        except ArithmeticError as error:
            place = len(numbers) // width
            error.args = (
                f"{type(self).__name__} cannot update params[{place}], {self.params[place]!r}: "
                f"{error}. No parameter was changed",
            )
            raise
        moved, *state = (numbers[column::width] for column in range(width))
        self.store(moved, state, self.steps + 1)

    def store(self, weights: Sequence[float], state: Sequence[Sequence[float]], steps: int) -> None:
        """Take on the outcome of whole steps. Ctrl-C cannot leave this half done."""
        try:
            self.state, self.steps = state, steps
            for parameter, weight in zip(self.params, weights):
                parameter.data = weight
        except KeyboardInterrupt:
            self.store(weights, state, steps)
            raise

    def zero_grad(self) -> None:
        """Set every parameter's gradient to 0, as each backward() adds to it."""
        for parameter in self.params:
            parameter.grad = 0.0


class SGD(Optimizer):
    """Gradient descent: each step subtracts `lr` times the gradient, or times its momentum."""

    def __init__(
        self,
        params: Iterable[Any],
        lr: float = 1e-3,
        momentum: float = 0.0,
        *,
        weight_decay: float = 0.0,
        nesterov: bool = False,
    ) -> None:
        super().__init__(params, lr, remembers=1 if momentum else 0)
        self.momentum = in_range("momentum", momentum, below=1)
        self.weight_decay = in_range("weight_decay", weight_decay)
        if nesterov and not momentum:
            raise ValueError("nesterov=True needs a momentum above 0, such as momentum=0.9")
        self.nesterov = nesterov

    def rule(self, lr: Real, step: Real) -> Update:
        momentum, decay = self.momentum, self.weight_decay
        if momentum and not self.state:  # switched on after the start
            self.state = [[0.0] * len(self.params)]

        def update(weight: Real, gradient: Real, velocity: Real = None) -> tuple[Real, ...]:
            if decay:
                gradient = gradient + decay * weight
            if velocity is None:
                return (weight - lr * gradient,)
            velocity = momentum * velocity + gradient
            direction = gradient + momentum * velocity if self.nesterov else velocity
            return weight - lr * direction, velocity

        return update


class Adam(Optimizer):
    """Steps of about `lr` for every parameter: its mean gradient over its root mean square."""

    def __init__(
        self,
        params: Iterable[Any],
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0.0,
    ) -> None:
        super().__init__(params, lr, remembers=2)
        self.betas = tuple(in_range("betas", beta, below=1) for beta in betas)
        self.eps = in_range("eps", eps)
        if not eps:
            raise ValueError("eps must be above 0, or a parameter with no gradient divides 0 by 0")
        self.weight_decay = in_range("weight_decay", weight_decay)

    def rule(self, lr: Real, step: Real) -> Update:
        (beta1, beta2), eps, decay = self.betas, self.eps, self.weight_decay
        # Both averages start at 0, so they are too small at first, by these factors.
        rate, unbias = lr / (1 - beta1**step), 1 / (1 - beta2**step)

        def update(weight: Real, gradient: Real, mean: Real, square: Real) -> tuple[Real, ...]:
            if decay:
                gradient = gradient + decay * weight
            mean = beta1 * mean + (1 - beta1) * gradient
            square = beta2 * square + (1 - beta2) * gradient * gradient
            return weight - rate * mean / ((square * unbias) ** 0.5 + eps), mean, square

        return update


def clip_grad_norm(params: Iterable[Any], max_norm: float) -> float:
    """Scale the gradients down, if need be, so that their norm is at most `max_norm`.

    The gradients count as one long vector, whose direction is kept. Returns its norm before.
    """
    if not max_norm > 0:
        raise ValueError(f"max_norm must be above 0, got {max_norm}")
    return clip_gradients(_leaves(params), float(max_norm))


def clip_gradients(params: list[Value], max_norm: float) -> float:
    """`clip_grad_norm`, for arguments that have been checked."""
    gradients = _gradients(params)
    norm = math.hypot(*gradients)
    if not math.isfinite(norm):
        raise ArithmeticError(f"the gradient's norm is {norm}, so it has no direction to keep")
    if (factor := clip_factor(norm, max_norm)) < 1:
        store(params, [gradient * factor for gradient in gradients])
    return norm


def _leaves(params: Iterable[Any]) -> list[Value]:
    leaves = flatten(params)
    for place, parameter in enumerate(leaves):
        if parameter.is_constant:
            raise TypeError(f"parameter {place} is detached. Make a leaf with Value(number)")
        if not parameter.is_leaf:
            raise TypeError(not_a_leaf(f"parameter {place}", parameter))
    return leaves


def weights_of(params: list[Value]) -> list[float]:
    """Each `.data` as a float. A float32 left there would round away every small update."""
    weights = [p.data for p in params]
    if set(map(type, weights)) != {float}:
        weights = [x if type(x) is float else as_number(x) for x in weights]
        for parameter, weight in zip(params, weights):
            parameter.data = weight
    return weights


def _gradients(params: list[Value]) -> list[float]:
    """Each `.grad` as a float, whatever was written there. None counts as 0."""
    gradients = [p.grad for p in params]
    if set(map(type, gradients)) == {float}:
        return gradients
    return [x if type(x) is float else 0.0 if x is None else as_number(x) for x in gradients]


def in_range(name: str, number: float, below: float = math.inf) -> float:
    """The option as a float, if it lies from 0 up to `below`."""
    if not 0 <= number < below:
        limit = "finite" if below == math.inf else f"below {below}"
        raise ValueError(f"{name} must be at least 0 and {limit}, got {number}")
    return float(number)
