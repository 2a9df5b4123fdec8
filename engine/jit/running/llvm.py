"""From LLVM IR to machine code for this processor, through llvmlite's public API."""

import functools
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import llvmlite.binding as llvm


class Processor(NamedTuple):
    name: str
    features: str

    @property
    def lanes(self) -> int:
        """How many floats one vector register holds."""
        features = self.features.split(",")
        return 8 if "+avx512f" in features else 4 if "+avx" in features else 2

    @property
    def registers(self) -> int:
        """How many vector registers there are."""
        return 16 if self.lanes < 8 and "sse" in self.features else 32


@functools.cache
def host() -> Processor:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return Processor(llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten())


def compile_source(source: str, processor: Processor) -> Any:
    """An engine with `get_function_address`. The machine code is freed when the engine is.

    LLVM's objects crash the process if they are freed in the wrong order, as they would be after
    a Ctrl-C half way. Only the main thread gets a Ctrl-C, so another thread does this work.
    """
    worker = ThreadPoolExecutor(1)
    try:
        return worker.submit(_compile, source, processor).result()
    finally:
        worker.shutdown(wait=False)


def _compile(source: str, processor: Processor) -> Any:
    target = llvm.Target.from_triple(llvm.get_process_triple())
    machine = target.create_target_machine(processor.name, processor.features, opt=2, jit=True)
    # A context keeps every constant that it sees, so each compilation has its own.
    with llvm.create_context() as context, llvm.parse_assembly(source, context) as module:
        module.triple, module.data_layout = machine.triple, str(machine.target_data)
        code = machine.emit_object(module)
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    return engine
