"""The corpus is what it claims to be, judged without the checker."""

import pytest

from engine import Value
from tests.learners.corpus import STYLES, build, program, slips


def agrees(learner, f, point):
    ours, theirs = [Value(x) for x in point], [learner.Value(x) for x in point]
    f(*ours).backward()
    learner.backward(f(*theirs))
    return [learner.grad(v) for v in theirs] == pytest.approx([v.grad for v in ours])


@pytest.mark.parametrize("style", STYLES)
def test_a_right_engine_agrees_with_ours(style):
    learner = build(style)
    assert all(agrees(learner, *program(seed)) for seed in range(40))


@pytest.mark.parametrize("style", STYLES)
def test_every_slip_spoils_some_gradient(style):
    for slip in slips(style):
        learner = build(style, slip)
        assert not all(agrees(learner, *program(seed, slip.op)) for seed in range(400)), slip
