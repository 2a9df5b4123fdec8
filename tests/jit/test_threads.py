"""Helper threads are given up when they have no cores of their own, or save no time."""

import time

import pytest

from engine.jit.running import threads


def test_helpers_that_get_no_core_are_rested_for_longer_each_time(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(threads, "available_cores", lambda: 4)
    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    helpers, trials = threads.Helpers(), 0
    while now[0] < 10:
        if helpers.allowed():
            trials += 1
            with helpers.working([lambda: None] * 3, lambda: None, to_beat=2):
                now[0] += 1  # a second passes, in which the threads hardly run
        now[0] += 0.01
    assert 2 <= trials <= 6
    now[0] += 5
    helpers.note(True)
    assert helpers.allowed() == 3


@pytest.mark.parametrize(("to_beat", "allowed"), [(0.9, 0), (1.1, 1)])
def test_helpers_that_save_no_time_are_rested(monkeypatch, to_beat, allowed):
    now = [0.0]
    monkeypatch.setattr(threads, "available_cores", lambda: 2)
    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    monkeypatch.setattr(time, "process_time", lambda: 2 * now[0])  # both threads run all the time
    helpers = threads.Helpers()
    with helpers.working([lambda: None], lambda: None, to_beat):
        now[0] += 1
    assert helpers.allowed() == allowed
