"""Helper threads are given up when they have no cores of their own."""

import time

from engine.jit.running import threads


def test_helpers_that_get_no_core_are_rested_for_longer_each_time(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(threads, "available_cores", lambda: 4)
    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    helpers, trials = threads.Helpers(), 0
    while now[0] < 10:
        if helpers.allowed():
            trials += 1
            with helpers.working([lambda: None] * 3, lambda: None):
                now[0] += 1  # a second passes, in which the threads hardly run
        now[0] += 0.01
    assert 2 <= trials <= 6
    now[0] += 5
    helpers.note(1.0)
    assert helpers.allowed() == 3
