"""A function that stand-ins would lead astray is refused, and its harmless relatives compile."""

import array
import collections
import dataclasses
import functools
import io
import itertools
import json
import queue
import random
import threading
import time
from types import MappingProxyType, SimpleNamespace
from unittest import mock

import numpy as np
import pytest

import engine
import nn
from engine import Value, jit
from tests.jit.compare import close, without_fallback

ONES = [1.0] * 20


class Counting:
    def __init__(self):
        self.n = 0

    def __call__(self):
        self.n += 1
        return self.n


@dataclasses.dataclass(frozen=True, slots=True)
class Frozen:
    log: list


class Tensor(bytearray):
    """Like another library's array, it keeps its numbers where no attribute leads to them."""

    shape = (1,)

    def __init__(self, number):
        super().__init__([number])

    def tolist(self):
        return list(self)


def in_a_variable():
    n = 0

    def tick():
        nonlocal n
        n += 1
        return n

    return tick


def in_an_item(holder):
    def tick():
        holder[0] += 1
        return holder[0]

    return tick


def in_a_log(log):
    log.append("called")
    return lambda: len(log)


def in_a_set():
    seen = set()
    return lambda: (seen.add(object()), lambda: len(seen))[1]


def in_a_line():
    line = collections.deque([0] * 20, maxlen=20)
    return lambda: (line.append(1), lambda: 1000 * line[0])[1]


def in_a_queue():
    waiting = queue.Queue()
    list(map(waiting.put, range(1000)))
    return waiting.get


def in_an_attribute(holder):
    return lambda: in_a_log(holder.log)


# Each makes a function that counts its calls. That gives the count, or a function that reads it.
COUNTERS = {
    "attribute": Counting,
    "variable": in_a_variable,
    "item": lambda: in_an_item([0]),
    "entry": lambda: in_an_item(collections.Counter()),
    "array": lambda: in_an_item(np.zeros(1)),
    "typed array": lambda: in_an_item(array.array("d", [0])),
    "tensor": lambda: in_an_item(Tensor(0)),
    "default": lambda: lambda log=[]: in_a_log(log),
    "partial": lambda: functools.partial(in_a_log, []),
    "deque": lambda: functools.partial(in_a_log, log=collections.deque()),
    "set": in_a_set,
    "frozen": lambda: in_an_attribute(Frozen([])),
    "named tuple": lambda: in_an_attribute(collections.namedtuple("Holder", "log")([])),
    "iterator": lambda: functools.partial(next, itertools.count()),
    "method": lambda: itertools.count().__next__,
    "generator": lambda: functools.partial(next, (n for n in range(1000))),
    "queue": lambda: list(range(1000))[::-1].pop,
    "waiting line": in_a_line,
    "queue.Queue": in_a_queue,
    "system": lambda: random.SystemRandom().random,
}


def uses(function, w, *columns):
    jitted = without_fallback(function)
    return [
        lambda: jitted.map(*columns).mean(),
        lambda: jitted.mean(*columns).data,
        lambda: jitted.bind(*columns)().data,
        lambda: nn.fit(jitted, nn.SGD([w], 0), columns, 2)[-1],
    ]


@pytest.mark.parametrize("counter", COUNTERS)
def test_a_count_that_steers_the_function_is_refused(counter):
    w, tick = Value(1.0), COUNTERS[counter]()

    def function(x):
        count = tick()
        count = count() if type(count) is type(function) else count
        return w * x * (1 if count <= 500 else 2)

    for use in uses(function, w, ONES):
        with pytest.raises(TypeError, match=r"(?s)changes at each call.*test_fidelity.py, line"):
            use()


@pytest.mark.parametrize("counter", COUNTERS)
def test_a_count_that_is_only_kept_compiles(counter, python_steps):
    w, tick = Value(3.0), COUNTERS[counter]()
    assert [use() for use in uses(lambda x: (tick(), w * x)[1], w, ONES)] == close([3] * 4)
    assert not python_steps


@pytest.mark.parametrize(
    "read",
    [
        lambda n: 2 if n % 10 == 0 else 1,
        lambda n: 1 + n // 10,
        lambda n: {10: 2}.get(n, 1),
        lambda n: engine.where(n > 10, 2, 1),
        lambda n: min(max(n, 10), 20),
        lambda n: min(1, n / 100),
        lambda n: len(json.dumps(n)),
    ],
)
def test_a_refused_count_is_put_back(read):
    tick = Counting()
    with pytest.raises(TypeError, match="changes at each call"):
        jit(lambda x: x * read(tick())).map(ONES)
    assert (type(tick.n), tick.n) == (int, 0)


def test_a_change_that_is_still_on_its_way_is_refused():
    line = [0] * 20
    with pytest.raises(TypeError, match="changes at each call"):
        jit(lambda x: x * (line.append(1) or line.pop(0))).map(ONES)
    assert line == [0] * 20


def test_a_large_data_set_nearby_does_not_hide_a_count():
    rows, blocks = [[1.0] for _ in range(30_000)], [[SimpleNamespace(tick=Counting())]]
    with pytest.raises(TypeError, match="changes at each call"):
        jit(lambda x: x / len(rows) * (blocks[0][0].tick() < 30)).map(ONES)
    assert blocks[0][0].tick.n == 0


def test_a_callback_may_change_a_tensor_that_the_loss_reads():
    w, scale = Value(1.0), Tensor(1)

    def callback(steps, loss):
        scale[0] *= 2

    loss = jit(lambda x: w * x * float(scale[0]))
    assert nn.fit(loss, nn.SGD([w], 0), (ONES,), 3, callback=callback) == close([1, 2, 4])


def test_random_numbers_that_start_at_the_second_call_are_refused():
    state = SimpleNamespace(is_warm=False)

    def function(x):
        is_dropped, state.is_warm = state.is_warm and random.random() < 1e-9, True
        return 0 if is_dropped else x

    with pytest.raises(TypeError, match="draws random numbers"):
        jit(function).map(ONES)


def test_a_difference_that_was_let_off_once_is_found_at_the_next_call():
    w, pending = Value(1.0), MappingProxyType({"steps": [2.0]})

    def train():
        if pending["steps"]:
            w.data = pending["steps"].pop()

    def function(x):
        thread = threading.Thread(target=train)
        thread.start()
        thread.join()
        return w * x * (2 if type(x) is float else 3)

    jitted = jit(function)
    jitted.map(ONES)
    with pytest.raises(TypeError, match="when it is recorded"):
        jitted.map(ONES)


def test_a_count_that_only_long_rows_read_is_refused():
    tick = Counting()
    with pytest.raises(TypeError, match="changes at each call"):
        jit(lambda row: row[0] * (2 if len(row) > 1 and tick() > 10 else 1)).map([[1], [2, 3]])


def test_caches_timers_files_and_mocks_compile():
    state, file, spy = SimpleNamespace(seconds=0.0, masks={}), io.StringIO(), mock.Mock()
    settings, sent = {"calls": 0, "scale": 2}, queue.Queue()

    def function(row):
        started = time.perf_counter()
        if len(row) not in state.masks:
            state.masks[len(row)] = [1.0] * len(row)
        settings["calls"] += 1
        spy()
        if file and not file.closed:
            print(f"call {settings['calls']:3}", file=file)
        if sent:
            sent.put(settings["calls"])
        state.seconds += time.perf_counter() - started
        return settings["scale"] * engine.dot(state.masks[len(row)], row)

    assert without_fallback(function).map([[1], [2, 3]]).tolist() == [2, 10]
    assert (settings["calls"], list(sent.queue)) == (4, [1, 2, 3, 4])


def test_another_thread_loses_nothing_from_a_hidden_log():
    log, unseen = [], MappingProxyType({"count": itertools.count()})  # a snapshot stays out of it

    def function(x):
        number = next(unseen["count"])
        thread = threading.Thread(target=lambda: log.append(number))
        thread.start()
        thread.join()
        return x

    jit(function).map([1])
    assert log == list(range(next(unseen["count"])))


def test_a_loader_that_is_an_iterator_can_be_read():
    class Loader:
        width = 3

        def __next__(self):
            return [0.0] * self.width

    loader = Loader()
    assert jit(lambda x: x * loader.width).map([2]).tolist() == [6]


def halves_a_copy(row):
    copy = np.array(row)
    copy[0] = copy[0] * 0.5
    return copy[0]


@pytest.mark.parametrize(
    ("function", "column"),
    [
        (halves_a_copy, np.array([[3, 1], [5, 1]])),
        (halves_a_copy, [[4, 1], [5, 1], [8, 1]]),
        (lambda x: x * (2 if isinstance(x, int) else 3), [1, 2.5]),
        (lambda x: x * (2 if isinstance(x, int) else 3), [0.5] * 40 + [0, 1, 0] + [2.5] * 40),
        (lambda r: r[0] * (2 if isinstance(r[0], int) else 3), [[0.5]] * 41 + [[1]] + [[2.5]] * 40),
        (lambda x: x * (2 if isinstance(x + 1, int) else 3), [1, 2]),
        (lambda x: x * (2 if type(x) is float else 3), [1.0, 2.5]),
        (lambda x: x * (2 if hasattr(x, "is_integer") else 3), [1.0, 2.5]),
        (lambda x: x * (2 if x is True else 3), [False] * 30 + [True] + [False] * 30),
        (lambda x: x * len(str(x)), [1.5]),
        (lambda row: row[0] * row[0] * row[0], np.array([[2]] * 30 + [[2**40]] + [[3]] * 30)),
    ],
)
def test_what_stand_ins_cannot_mimic_is_refused(function, column):
    w = Value(1.0)
    for use in uses(lambda x: w * function(x), w, column):
        with pytest.raises(TypeError, match=r"gives \S+ on row \d+, but \S+ when it is recorded"):
            use()


def test_new_rows_are_checked_though_the_code_is_old():
    function = jit(lambda x: x * (2 if isinstance(x, int) else 3))
    assert function.map([1, 2]).tolist() == [2, 4]
    with pytest.raises(TypeError, match="gives 7.5 on row 1, but 5"):
        function.map([1, 2.5])


def test_a_difference_in_the_gradient_alone_is_refused():
    w = Value(3.0)

    def function(x):
        y = engine.take([w, w], x)
        return w * (y.data if type(y).__name__ != "Symbol" else y)

    with pytest.raises(TypeError, match="gradient of 3 on row 1, but 6"):
        jit(function).mean([0, 1])


def test_what_only_a_stand_in_can_do_fails_as_in_eager_code():
    with pytest.raises(AttributeError, match="row 0: 'float' object has no attribute 'exp'"):
        jit(lambda x: x.exp()).map([1.0])


@pytest.mark.parametrize(
    "function",
    [
        lambda row: (row - row.mean()).sum(),
        lambda row: ((d := row * 0 + 0.1) - d.mean())[0] / 1e-8,
        lambda row: (engine.exp(row[0] + 1e-13) - engine.exp(row[0])) / 1e-13,
        lambda row: functools.reduce(lambda x, _: engine.sin(4 * x), range(200), row[0]),
    ],
)
def test_rounding_is_no_reason_to_refuse(function):
    assert without_fallback(function).map(np.random.default_rng(0).random((9, 300))).shape == (9,)


def test_float32_constants_are_no_reason_to_refuse():
    column = np.linspace(90, 110, 41, dtype=np.float32) + np.float32(0.1)
    mean, deviation = column.mean(), column.std()
    found = without_fallback(lambda x: (x - mean) / deviation).map(column)
    assert found == pytest.approx((column - mean) / deviation, abs=1e-6)


def test_the_check_leaves_the_rows_as_they_were():
    def function(row):
        row[0] *= 2
        return row[0]

    for column in [[1.0], [2.0]], np.array([[1.0], [2.0]]):
        assert jit(function).map(column).tolist() == [2, 4]
        assert np.ravel(column).tolist() == [1, 2]
