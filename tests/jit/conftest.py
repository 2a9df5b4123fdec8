import pytest

import nn
from engine.jit.running import llvm

TURNED_OFF = {
    "native": (),
    "no AVX-512": ("avx512", "avx10"),
    "no AVX2": ("avx512", "avx10", "avx2", "avxvnni", "fma"),
    "no AVX": ("avx", "fma", "f16c", "vaes", "vpclmul", "sse4", "sha512", "sm3", "sm4"),
}


@pytest.fixture(params=TURNED_OFF, scope="module")
def processor(request):
    """Compile for this processor, and for it with its wider vectors turned off."""
    host = llvm.host()
    features = [
        f"-{feature[1:]}" if feature[1:].startswith(TURNED_OFF[request.param]) else feature
        for feature in host.features.split(",")
    ]
    limited = host._replace(features=",".join(features))
    assert limited.lanes <= {"native": 8, "no AVX": 2}.get(request.param, 4)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(llvm, "host", lambda: limited)
        yield


@pytest.fixture
def python_steps(monkeypatch):
    """The numbers of the steps of a jitted loss that `fit` had to take in Python."""
    taken, step = [], nn.training.Run.step

    def noting(run, trainer):
        if type(trainer).__module__.startswith("engine.jit"):
            taken.append(len(run.losses))
        step(run, trainer)

    monkeypatch.setattr(nn.training.Run, "step", noting)
    return taken
