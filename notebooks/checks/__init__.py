"""The checks of the course's exercises. They contain the answers, so try the exercises first.

Each check prints "Right!" or "Not yet." with a hint, and none raises an error.

verdict      what all checks share
gradients    notebooks 1 to 3
own_engine   notebook 4, whose five broken engines are in `broken`
networks     notebooks 5 and 9
names        notebooks 6 to 8, and 10
"""

from .gradients import (
    central_difference,
    cube_slope,
    derived_gradient,
    descent,
    first_graph,
    softplus_rule,
    step_downhill,
    worksheet,
)  # fmt: skip
from .names import (
    favourite,
    last_letter,
    leaky_relu,
    logit_gradient,
    name_loss,
    smoothed,
    softmax,
    transformer_size,
    with_temperature,
)  # fmt: skip
from .networks import circle_features, cured_network, first_loss, parameter_count, training_step
from .own_engine import by_hand, multiply, power, sweep, tanh

__all__ = [
    "cube_slope", "first_graph", "step_downhill", "worksheet", "descent",
    "central_difference", "softplus_rule", "derived_gradient",
    "multiply", "by_hand", "sweep", "power", "tanh",
    "parameter_count", "circle_features", "first_loss", "cured_network", "training_step",
    "last_letter", "name_loss", "smoothed", "softmax", "logit_gradient", "favourite", "leaky_relu",
    "transformer_size", "with_temperature",
]  # fmt: skip
