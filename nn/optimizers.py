"""Optimisers: rules that move parameters against their gradients. The formulas are PyTorch's."""

import math
from collections.abc import Callable, Iterable, Sequence
from itertools import chain

from engine import Value
from engine.op import Real

Update = Callable[..., tuple[Real, ...]]


class Optimizer:
    """Applies `rule` to each parameter. `state` has a column for each number that it remembers."""

    def __init__(self, params: Iterable[Value], lr: float, remembers: int = 0) -> None:
        self.params = list(dict.fromkeys(params))
        if not self.params:
            raise ValueError("the optimiser got no parameters")
        for parameter in self.params:
            if not isinstance(parameter, Value) or parameter.op is not None:
                raise TypeError(f"a parameter is a leaf such as Value(0.5), not {parameter!r:.70}")
        self.lr = in_range("lr", lr)
        self.steps = 0
        self.state: Sequence[Sequence[float]] = [[0.0] * len(self.params)] * remembers

    def rule(self, lr: Real, step: Real) -> Update:
        """The function `(weight, gradient, *state) -> (weight, *state)` for step 1, 2, ...

        It is plain arithmetic, so the compiler can run it on its stand-ins.
        """
        raise NotImplementedError

    def step(self) -> None:
        """Update every parameter from its `.grad`."""
        update = self.rule(self.lr, self.steps + 1)
        weights, gradients = [p.data for p in self.params], [p.grad for p in self.params]
        updated = list(chain.from_iterable(map(update, weights, gradients, *self.state)))
        width = 1 + len(self.state)
        moved, *state = (updated[column::width] for column in range(width))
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
        params: Iterable[Value],
        lr: float = 1e-3,
        momentum: float = 0.0,
        *,
        weight_decay: float = 0.0,
        nesterov: bool = False,
    ) -> None:
        super().__init__(params, lr, remembers=1 if momentum else 0)
        self.momentum = in_range("momentum", momentum, below=1)
        self.weight_decay = in_range("weight_decay", weight_decay)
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
        params: Iterable[Value],
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0.0,
    ) -> None:
        super().__init__(params, lr, remembers=2)
        self.betas = tuple(in_range("betas", beta, below=1) for beta in betas)
        self.eps = in_range("eps", eps)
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


def in_range(name: str, number: float, below: float = math.inf) -> float:
    """The option as a float, if it lies from 0 up to `below`."""
    if not 0 <= number < below:
        limit = "finite" if below == math.inf else f"below {below}"
        raise ValueError(f"{name} must be at least 0 and {limit}, got {number}")
    return float(number)
