"""Compiled results against eager ones."""

import pytest

import engine
from engine import jit


def close(expected):
    return pytest.approx(expected, rel=1e-9, abs=1e-13)


def outcome(loss, leaves):
    for leaf in leaves:
        leaf.grad = 0.0
    loss.backward()
    return [loss.data, *(leaf.grad for leaf in leaves)]


def assert_same_mean(function, leaves, *columns):
    eager = outcome(engine.mean(map(function, *columns)), leaves)
    assert outcome(jit(function).mean(*columns), leaves) == close(eager)


def without_fallback(function):
    """Fail if a row is left to eager code, which would agree with itself whatever was compiled."""
    jitted = jit(function)
    record = jitted._record

    def strictly(*arguments):
        recorded = record(*arguments)
        recorded.eager = lambda row: pytest.fail(f"row {row} was not compiled")
        return recorded

    jitted._record = strictly
    return jitted
