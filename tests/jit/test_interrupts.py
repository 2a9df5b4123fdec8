"""Ctrl-C at each stage of compiling, in a real Jupyter kernel. The kernel must live."""

import os
from importlib.util import find_spec
from pathlib import Path

import pytest

import engine

pytestmark = pytest.mark.slow

STAGES = [
    "engine.jit.recording.recorder.Recorder.end_variant",
    "engine.jit.recording.optimizer.trace",
    *(
        f"engine.jit.pipeline.{name}"
        for name in ["simplify", "hoist", "vectorise", "differentiate", "fuse", "emit", "Machine"]
    ),
    "engine.jit.planning.lanes.tile",
    *(
        f"llvmlite.binding.{name}"
        for name in [
            "create_context",
            "parse_assembly",
            "TargetMachine.emit_object",
            "create_mcjit_compiler",
            "ExecutionEngine.finalize_object",
            "ExecutionEngine.get_function_address",
        ]
    ),
    "engine.jit.running.machine.Machine.run",
]
SET_UP = """
import gc, os, pkgutil, signal, time
from unittest.mock import patch
import engine, nn

model = nn.MLP(2, [8, 1], engine.tanh)
data = [[0, 1], [1, 0], [1, 1]], [1, 1, 0]

def train():
    loss = engine.jit(lambda x, y: (model(x) - y) ** 2)
    return nn.fit(loss, nn.Adam(model.parameters(), 0.01), data, 200)

def train_until(stage):
    original = pkgutil.resolve_name(stage)

    def interrupted(*arguments, **options):
        result = original(*arguments, **options)
        if not sent:
            sent.append(os.kill(os.getpid(), signal.SIGINT))
            time.sleep(0.2)
        return result

    sent = []
    with patch(stage, interrupted):
        train()
"""
AFTERWARDS = """
gc.collect()
assert {(type(p), type(p.data), type(p.grad)) for p in model.parameters()} == {(engine.Value, float, float)}
assert len(train()) == 200
"""  # noqa: E501


@pytest.fixture(scope="module")
def run_cell(tmp_path_factory):
    if not find_spec("ipykernel"):
        pytest.skip("needs the ipykernel package")
    from jupyter_client.manager import KernelManager

    home = tmp_path_factory.mktemp("kernel")
    manager = KernelManager(transport="ipc", ip=str(home / "socket"))
    environment = {"PYTHONPATH": str(Path(engine.__file__).parents[1]), "IPYTHONDIR": str(home)}
    manager.start_kernel(env=os.environ | environment)
    client = manager.client()
    client.start_channels()

    def run(source):
        """The name of the error that the cell ends in, or None."""
        reply = client.execute(source, stop_on_error=False, reply=True, timeout=120)
        return reply["content"].get("ename")

    try:
        client.wait_for_ready(120)
        assert run(SET_UP) is None
        yield run
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)


@pytest.mark.parametrize("stage", STAGES)
def test_the_kernel_lives(run_cell, stage):
    cells = [f"train_until({stage!r})", "train()", "1 / 0", AFTERWARDS]
    assert list(map(run_cell, cells)) == ["KeyboardInterrupt", None, "ZeroDivisionError", None]
