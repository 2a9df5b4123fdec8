"""Random programs on rows of different lengths, compiled against eager, down every path."""

import random

import pytest

import engine
import nn
from engine.jit.planning import lanes, plan, updates
from tests.jit.compare import close, outcome, without_fallback
from tests.jit.programs import Program


def check(seed, monkeypatch):
    """Besides the program, the seed chooses among the layouts, and the ways to emit code."""
    rng, program, layouts = random.Random(seed), Program(seed), lanes._layouts
    monkeypatch.setattr(plan, "_MOST_UNSHARED", rng.choice([0, 120]))
    monkeypatch.setattr(lanes, "_layouts", lambda *how: [rng.choice(list(layouts(*how)))])
    monkeypatch.setattr(updates, "_LARGE", 1)
    rows = rng.choice([1, 2, 3, 7, 13, 37])
    columns = program.columns(rows, rng.choice([[1], [4], [0, 2], [1, 2, 5]]))
    compiled, leaves = without_fallback(program), program.leaves
    way = seed % 3
    if way == 0:
        assert compiled.map(*columns).tolist() == close([y.data for y in map(program, *columns)])
    elif way == 1:
        loss = compiled.bind(*columns)
        for leaf in leaves:
            leaf.data *= 0.9
        chosen = rng.choices(range(rows), k=rows)
        eager = engine.mean(program(*(column[row] for column in columns)) for row in chosen)
        assert outcome(loss(chosen), leaves) == close(outcome(eager, leaves))
    else:
        start, ends, size = engine.data_of(leaves), [], rng.choice([1, 4, None])
        clip = rng.choice([2, None])
        for function in program, compiled:
            for leaf, number in zip(leaves, start):
                leaf.data = number
            optimizer = nn.SGD(leaves, 0.01, 0.5)
            losses = nn.fit(function, optimizer, columns, 3, size, seed, clip=clip)
            ends.append(losses + engine.data_of(leaves) + engine.grad_of(leaves))
        assert ends[1] == close(ends[0])


@pytest.mark.parametrize("trial", range(6))
def test_random_programs(processor, trial, request, monkeypatch, python_steps):
    check(6 * request.node.callspec.indices["processor"] + trial, monkeypatch)
    assert not python_steps


@pytest.mark.slow
@pytest.mark.parametrize("trial", range(45))
def test_more_random_programs(processor, trial, request, monkeypatch, python_steps):
    check(100 + 45 * request.node.callspec.indices["processor"] + trial, monkeypatch)
    assert not python_steps
