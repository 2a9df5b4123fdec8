"""The compiler: from a Python function of one row to machine code for many.

function, recorded, trainer    what users and nn.fit call
pipeline                       the stages from a tape to machine code. Start reading here
recording/                     run the function on stand-ins, and list its ops on a tape
ir/                            the tape, formulas, and loops over arrays
passes/                        from the tape to loops, and their gradients
planning/                      fit those loops to the processor
emitting/                      write those loops as LLVM IR
running/                       compile the IR, and call it
"""

import sys
from collections.abc import Callable
from importlib.util import find_spec
from types import ModuleType
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from engine.jit.function import Jitted


def jit(function: Callable[..., Any], threads: int | None = None) -> "Jitted":
    """Compile `function(*row)`, for `.mean(*columns)`, `.map(*columns)` and `nn.fit`.

    `threads` limits how many cores large jobs use. Results do not depend on it.
    """
    if not (find_spec("llvmlite") and find_spec("numpy")):
        raise ImportError(
            'jit needs `pip install llvmlite numpy`; in a clone, pip install ".[jit]"'
        )
    from engine.jit.function import Jitted

    return Jitted(function, threads)


class _Callable(ModuleType):
    __call__ = staticmethod(jit)


# Importing anything from this package binds `engine.jit` to the package, in place of the function.
sys.modules[__name__].__class__ = _Callable
