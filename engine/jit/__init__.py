"""The compiler: from a Python function of one row to machine code for many.

symbols, record    run the function on stand-ins, and list its ops on a tape
terms, lower       trace each op into primitives, and differentiate with the core's own sweep
fuse, plan         fuse the primitives, and gather alike ones into loops over tables
emit, vectormath,
kernels, driver    write those loops as LLVM IR, with rows in the lanes of a vector
machine, runner    compile the IR, and call it
function, trainer  what users and nn.fit call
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
