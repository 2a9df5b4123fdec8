"""Many inputs at once."""

import math
import random

import pytest

import engine
import nn
from engine import Value, gradcheck
from tests.check.helpers import failure, unary


def weights(count):
    return [Value(random.uniform(-1, 1)) for _ in range(count)]


def test_5000_parameters_take_few_calls_and_one_wrong_gradient_is_found():
    model, calls = nn.MLP(30, [64, 46, 1]), []
    row, parameters = [random.gauss(0, 1) for _ in range(30)], model.parameters()

    def loss():
        calls.append(1)
        return (model(row) - 1) ** 2

    assert len(gradcheck(loss, wrt=parameters).rows) == 3
    error = failure(lambda: loss() + 1e-6 * parameters[777].data, wrt=parameters)
    assert "the gradient of wrt[777] is wrong" in str(error)
    assert len(calls) < len(parameters) / 4


def test_one_wrong_node_among_thousands_is_named():
    many = weights(2000)
    odd = many[123].data
    wave = unary("wave", math.sin, lambda x: math.cos(x) * (1.001 if x == odd else 1))
    assert failure(lambda: engine.sum(map(wave, many)), wrt=many).op == "wave"


def test_two_faults_cannot_cancel():
    many = weights(100)
    error = failure(lambda: engine.dot(many, many) + many[3].data - many[4].data, wrt=many)
    assert error.report.rows[-1].input in ("wrt[3]", "wrt[4]")


def test_a_kink_in_a_direction_hides_no_fault():
    many = weights(100)
    many[5].data = many[6].data = 0.0

    def loss():
        return engine.dot(many, many) + abs(many[5]) - abs(many[6])

    assert [row.verdict for row in gradcheck(loss, wrt=many).rows].count("kink") == 2
    smallest = min(range(7, 100), key=lambda index: abs(many[index].data))
    error = failure(lambda: loss() + 1e-4 * many[smallest].data, wrt=many)
    assert error.report.rows[-1].index == smallest


def test_all_inputs_on_kinks():
    zeros = [Value(0.0) for _ in range(200)]
    rows = gradcheck(lambda: engine.sum(map(abs, zeros)), wrt=zeros).rows
    assert {row.verdict for row in rows} == {"kink"} and len(rows) < 30


def test_a_masked_logit_among_many():
    logits = [*weights(99), Value(-math.inf)]
    assert len(gradcheck(nn.cross_entropy, logits, 3, wrt=logits).rows) == 3


def test_the_seed_fixes_the_directions_and_the_global_generator_is_left_alone():
    many = weights(100)
    state = random.getstate()
    a, b, c = (str(gradcheck(engine.logsumexp, many, seed=seed)) for seed in (1, 1, 2))
    assert a == b != c and random.getstate() == state


def test_a_compiled_mean():
    pytest.importorskip("llvmlite")
    model = nn.MLP(1, [20, 1], engine.tanh)
    loss = engine.jit(lambda x: model([x]) ** 2)
    report = gradcheck(loss.mean, [0.1, -0.7, 1.3], wrt=model.parameters())
    assert max(row.bound for row in report.rows) < 1e-6


def test_parameters_that_f_never_reaches_are_refused_with_both_causes():
    model, other = nn.MLP(2, [3, 1]), nn.MLP(2, [3, 1])
    with pytest.raises(ValueError, match=r"another model.*Value\(model\(x\).data\)"):
        gradcheck(lambda: model([1.0, 2.0]), wrt=other.parameters())


def test_parameters_that_are_unused_in_part_or_behind_a_closed_gate_pass():
    used, unused = Value(-1.0), Value(2.0)
    assert [row.backprop for row in gradcheck(used.relu, wrt=[used, unused]).rows] == [0, 0]
