"""Compiling: from a tape to machine code for this processor."""

import ctypes
import functools
from typing import Any, NamedTuple

import llvmlite.binding as llvm
import numpy as np

from engine.jit.driver import JOB_TYPES, RUN_TYPES, Training, emit_module
from engine.jit.emit import FLOAT, INT
from engine.jit.fuse import Fused
from engine.jit.lower import lower
from engine.jit.plan import Plan, Shape
from engine.jit.record import Tape
from engine.jit.running.llvm import Processor as llvm_processor
from engine.jit.running.llvm import compile_source

_SMALL = 700  # below this cost, calls and loops would outweigh the work, so they are unrolled


class Processor(NamedTuple):
    name: str
    features: str

    def shape(self, rows: int) -> Shape:
        """The block that wastes the least on this many rows."""
        features = self.features.split(",")
        lanes = 8 if "+avx512f" in features else 4 if "+avx" in features else 2
        registers = 32 if lanes == 8 or not llvm.get_process_triple().startswith("x86") else 16
        shapes = [Shape(lanes, registers, count) for count in range(1, registers // 8 + 1)]
        if rows > 16 * shapes[-1].rows:
            return shapes[-1]
        # A block has overheads worth about one more vector.
        return min(shapes, key=lambda shape: -(-rows // shape.rows) * (shape.vectors + 1))


@functools.cache
def host() -> Processor:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return Processor(llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten())


class Options(NamedTuple):
    """All that machine code depends on, besides the shape of the tape."""

    processor: Processor
    shape: Shape
    wanted: frozenset[int]  # the inputs to differentiate by
    mean: bool  # or else each row's results
    check_columns: bool
    training: Training | None


class Machine:
    """The code for one shape of tape. It is freed when this object is."""

    def __init__(self, tape: Tape, options: Options) -> None:
        program = lower(tape, options.wanted, options.check_columns)
        self.plan = Plan(Fused(program, options.mean), options.wanted, options.shape)
        keys = range(len(tape.inputs))
        self.places = np.array([self.plan.places.get(key, -1) for key in keys], np.int64)
        small = self.plan.cost < _SMALL
        source = str(emit_module(self.plan, options.mean, options.training, small))
        self._engine = compile_source(source, llvm_processor(*options.processor))
        self.run, self.assist = self._entry("run", RUN_TYPES), self._entry("assist", JOB_TYPES)

    def _entry(self, name: str, types: list[Any]) -> Any:
        known: dict[Any, Any] = {INT: ctypes.c_int64, FLOAT: ctypes.c_double}
        kinds = [known.get(kind, ctypes.c_void_p) for kind in types]
        return ctypes.CFUNCTYPE(ctypes.c_int64, *kinds)(self._engine.get_function_address(name))
