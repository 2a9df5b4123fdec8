"""Neural networks made of Values: modules, losses, optimisers and a training loop."""

from nn.functions import cross_entropy, log_softmax, mse, one_hot, softmax
from nn.modules import MLP, Embedding, Layer, Module, Neuron
from nn.optimizers import SGD, Adam, Optimizer, clip_grad_norm
from nn.training import DivergenceError, fit

__all__ = [
    "Module", "Neuron", "Layer", "MLP", "Embedding",
    "one_hot", "softmax", "log_softmax", "cross_entropy", "mse",
    "Optimizer", "SGD", "Adam", "clip_grad_norm", "fit", "DivergenceError",
]  # fmt: skip
