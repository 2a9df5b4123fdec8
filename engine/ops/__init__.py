"""The op table, in two halves. `OPS` has every built-in op by its name."""

from engine.ops.lists import *  # noqa: F403
from engine.ops.scalar import *  # noqa: F403
