"""Neural networks made of Values: modules, losses, optimisers and a training loop."""

from typing import TYPE_CHECKING, Any

from nn.functions import cross_entropy, log_softmax, mse, one_hot, softmax
from nn.modules import MLP, Embedding, Layer, Module, Neuron
from nn.optimizers import SGD, Adam, Optimizer, clip_grad_norm
from nn.training import DivergenceError, fit

if TYPE_CHECKING:
    from nn.diagnosis import diagnose

__all__ = [
    "Module", "Neuron", "Layer", "MLP", "Embedding",
    "one_hot", "softmax", "log_softmax", "cross_entropy", "mse",
    "Optimizer", "SGD", "Adam", "clip_grad_norm", "fit", "DivergenceError", "diagnose",
]  # fmt: skip


def __getattr__(name: str) -> Any:
    """Load `diagnose` on first use, so that `import nn` stays quick."""
    if name != "diagnose":
        raise AttributeError(f"module 'nn' has no attribute {name!r}")
    from nn.diagnosis import diagnose

    return diagnose


def __dir__() -> list[str]:
    return __all__
