"""Learners' engines in six styles: no false alarm, and each slip named with its op and line."""

import pytest

from engine import gradcheck
from tests.check.helpers import failure, named
from tests.learners.corpus import STYLES, Slip, build, program, slips


@pytest.mark.parametrize("style", STYLES)
def test_a_right_engine_passes(style):
    learner = build(style)
    card = gradcheck(learner.Value)
    assert {row.gradients for row in card.rows} == {"ok"} and len(card.rows) == 13
    for seed in range(5):
        f, point = program(seed)
        assert len(gradcheck(f, *map(learner.Value, point)).rows) == 2


@pytest.mark.parametrize("style", STYLES)
def test_every_slip_is_named_with_its_op_and_line(style):
    stride = 3 if style in ("renamed", "clearing") else 1  # the benchmark runs them all
    for seed, slip in enumerate(slips(style)[::-stride]):
        learner, (f, point) = build(style, slip), program(seed, using=slip.op)
        error = failure(f, *map(learner.Value, point))
        assert named(error) == [(error.op, error.slip)] == [(slip.op, slip.kind)], slip
        line = error.faults[0].line
        assert f"line {line.number} of {learner.file}" in str(error)
        assert learner.slip_lines in ([line.number], []), slip


@pytest.mark.parametrize("style", STYLES)
def test_an_op_that_f_does_not_use_is_never_blamed(style):
    for seed, op in enumerate(("+", "*", "-", "**")):
        learner = build(style, *(slip for slip in slips(style) if slip.op == op))
        f, point = program(seed, without=op)
        assert all(row.passed for row in gradcheck(f, *map(learner.Value, point)).rows)


@pytest.mark.parametrize("number", [0, 1, 1e-12, -1e12])
def test_the_plain_numbers_in_f_neither_alarm_nor_hide_a_slip(number):
    for style in STYLES:
        assert gradcheck(lambda a: a.tanh() * number, build(style).Value(0.5)).rows[0].passed
    for slip in [Slip("*", "overwrites"), Slip("*", "no upstream"), Slip("*", "rule")]:
        error = failure(lambda a: a * number, build("closures", slip).Value(0.5))
        assert named(error) == [(slip.op, slip.kind)]


def test_only_the_wrong_op_that_f_uses_is_blamed():
    learner = build("closures", Slip("*", "overwrites"), Slip("**", "rule"))
    assert named(failure(lambda a: a * a, learner.Value(3.0))) == [("*", "overwrites")]


@pytest.mark.parametrize(
    "planted",
    [
        [Slip("exp", "overwrites"), Slip("tanh", "no upstream"), Slip("+", "rule", 1)],
        [Slip(None, "no seed"), Slip("tanh", "rule"), Slip("*", "no upstream", 1)],
        [Slip(None, "order", "not reversed"), Slip("exp", "overwrites"), Slip("*", "rule")],
        [Slip(None, "order", "not reversed"), Slip("tanh", "no upstream")],
        [Slip(None, "no seed"), Slip(None, "order", "depth first")],
        [Slip(None, "no seed"), Slip("tanh", "no upstream")],
        [Slip("tanh", "rule"), Slip("tanh", "overwrites"), Slip("tanh", "no upstream")],
    ],
)
def test_several_faults_are_all_listed(planted):
    learner = build("closures", *planted)
    for arguments in [
        (lambda a, b: (a * b).tanh() + b.exp(), learner.Value(0.5), learner.Value(0.3)),
        (learner.Value,),
    ]:
        error = failure(*arguments)
        assert set(named(error)) == {(slip.op, slip.kind) for slip in planted}
        assert f"has {len(planted)} faults" in str(error)


@pytest.mark.parametrize(
    "style, planted",
    [
        ("recursive", [Slip(None, "no seed"), Slip("tanh", "no upstream")]),
        ("clearing", [Slip(None, "no seed"), Slip("+", "no upstream")]),
        ("slopes", [Slip(None, "overwrites"), Slip(None, "order", "not reversed")]),
    ],
)
def test_a_slip_of_the_sweep_may_hide_another_but_no_right_op_is_blamed(style, planted):
    error = failure(lambda a, b: (a * b).tanh() + b, *map(build(style, *planted).Value, (0.5, 0.3)))
    assert set(named(error)) <= {(slip.op, slip.kind) for slip in planted} and error.op is None


@pytest.mark.parametrize(
    "slip",
    [Slip("+", "overwrites", 1), Slip("*", "no upstream"), Slip(None, "order", "depth first")],
)
def test_a_slip_is_found_although_the_totals_agree(slip):
    learner = build("closures", slip)
    f = (lambda a, b: a * b) if slip.op == "*" else (lambda a, b: a + b)
    error = failure(f, learner.Value(2.0), learner.Value(3.0))
    assert named(error) == [(slip.op, slip.kind)] and all(row.passed for row in error.report.rows)


@pytest.mark.parametrize("slip", [Slip("exp", "overwrites"), Slip(None, "order", "breadth first")])
def test_the_verdict_does_not_depend_on_the_order_of_a_set(slip):
    learner, kept = build("closures", slip), []
    for _ in range(8):
        kept.append(learner.Value(0.5))  # at a new address each time
        error = failure(lambda a: (h := a * 2).exp() + h * 3, kept[-1])
        assert named(error) == [(slip.op, slip.kind)]
