"""Each check accepts right answers, meets near misses with their hints, and never raises."""

import functools
import inspect
import math
import re
import sys
from unittest.mock import patch

import pytest

import engine
from tests.course.answers import ANSWERS, RIGHT
from tests.course.cells import FOLDER, NOTEBOOKS, cell_with, edited, exercises, notebook

NUMBER_OF = {name: n for n, path in enumerate(NOTEBOOKS, start=1) for name in exercises(path)}
each_exercise = pytest.mark.parametrize("name", NUMBER_OF)

# The cells that a notebook's exercises need besides its imports, each by some text that it has.
NEEDED = {
    2: ["blank=True"],
    4: ["class Value", "def add", "def in_order"],
    6: ["def pairs", "counts = Counter"],
    8: ["def examples", "class LetterModel"],
    10: ["def encode", "def linear", "class Transformer"],
}


def run(source, variables):
    exec(re.sub(r"^%.*", "", source, flags=re.MULTILINE), variables)


@functools.cache
def lesson(number):
    """The variables of a notebook in which every exercise has been solved."""
    path, variables = notebook(number), {"__name__": "__main__", "math": math}
    with patch.object(sys, "path", [str(FOLDER), *sys.path]):
        for text in ["import checks", *NEEDED.get(number, [])]:
            run(cell_with(path, text), variables)
    if number == 8:  # its check needs a model, but not a trained one
        variables["model"] = variables["LetterModel"](hidden=10)
    for _, solution in exercises(path).values():
        run(solution.rpartition("\nchecks.")[0], variables)
    return variables


def versions(name):
    return exercises(notebook(NUMBER_OF[name]))[name]


@pytest.fixture
def verdict(capsys):
    """Run an exercise's cell, give what it printed on one line, and forget what it defined."""

    def of(name, source):
        variables = lesson(NUMBER_OF[name])
        capsys.readouterr()
        with patch.dict(variables):
            run(source, variables)
        return " ".join(capsys.readouterr().out.split())

    return of


@each_exercise
def test_the_solution_passes_and_the_cell_as_handed_out_does_not(name, verdict):
    handed_out, solution = versions(name)
    assert verdict(name, handed_out).startswith("Not yet. ")
    assert verdict(name, solution).startswith("Right! ")
    assert sum(words != RIGHT for _, _, words in ANSWERS[name]) >= 3


@pytest.mark.parametrize(
    ("name", "old", "new", "words"),
    [
        pytest.param(name, *row, id=f"{name}-{number}")
        for name, rows in ANSWERS.items()
        for number, row in enumerate(rows)
    ],
)
def test_other_answers(name, old, new, words, verdict):
    said = verdict(name, edited(versions(name)[1], old, new))
    assert said.startswith(RIGHT if words == RIGHT else "Not yet. ")
    assert words in said


@each_exercise
@pytest.mark.parametrize("junk", ["None", "'x y'", "[]", "math.nan", "{1: 2}", "1j", "1 / 0"])
def test_junk_gets_a_hint(name, junk, verdict):
    solution = versions(name)[1]
    answer = re.match(r"(?:def )?(\w+)", solution)[1]
    if solution.startswith("def "):
        source = f"def {answer}(*arguments): return {junk}\n"
    else:
        source = f"{solution.rpartition('checks.')[0]}{answer} = {junk.replace('1 / 0', 'abs')}\n"
    said = verdict(name, source + solution.splitlines()[-1])
    assert said.startswith("Not yet. ")
    assert "Traceback" not in said


def test_an_interrupt_is_not_taken_for_a_wrong_answer(verdict):
    with pytest.raises(KeyboardInterrupt):
        verdict("cube_slope", "def f(): raise KeyboardInterrupt\nchecks.cube_slope(f)")


@pytest.mark.parametrize("name", ["by_hand", "sweep"])
def test_a_slip_in_an_earlier_exercise_is_not_blamed_on_a_later_one(name, verdict):
    unsolved = versions("multiply")[0].rpartition("checks.")[0]
    assert "finish exercise 1" in verdict(name, unsolved + versions(name)[1])


@pytest.mark.parametrize("name", ["multiply", "by_hand", "sweep", "power", "tanh"])
def test_the_picture_marks_a_slip_as_wrong_and_an_unfinished_pass_as_no_slip(name):
    variables, pictures = lesson(4), 0
    no_slip = RIGHT, "Start with y.grad", "not complete"
    for old, new, words in ANSWERS[name]:
        definition, _, call = edited(versions(name)[1], old, new).rpartition("\nchecks.")
        with patch.dict(variables):
            run(definition, variables)
            picture = eval(f"checks.{call}", variables)
        if picture is not None:
            pictures += 1
            assert ("should be" in picture.source) == (words not in no_slip), new
    assert pictures >= 4


def test_the_worksheet_follows_its_numbers(verdict):
    numbers = "p, q = Value(3.0), Value(10.0)\n"
    assert "Not yet" in verdict("worksheet", numbers + versions("worksheet")[1])
    assert RIGHT in verdict("worksheet", numbers + "checks.worksheet(p, q, 11, 3)")


def test_the_solved_engine_gets_a_clean_report_card():
    card = engine.gradcheck(lesson(4)["Value"])
    assert {row.op for row in card.rows if row.passed} == {"+", "*", "**", "tanh", "sweep"}


@pytest.mark.parametrize(
    ("number", "op", "slip"),
    [
        (1, "tanh", "rule"),
        (2, "tanh", "no upstream"),
        (3, "tanh", "overwrites"),
        (4, None, "no seed"),
        (5, None, "order"),
    ],
)
def test_each_broken_engine_has_its_one_slip_drawn_and_named(number, op, slip):
    Broken = lesson(4)["broken_engine"](number)
    c = Broken(0.5) * Broken(-1.5)
    y = c.tanh() * c
    y.backward()
    assert engine.draw(y).source.count("should be") == 1
    with pytest.raises(engine.GradientError) as caught:
        engine.gradcheck(Broken)
    assert [(fault.op, fault.slip) for fault in caught.value.faults] == [(op, slip)]


def test_every_check_belongs_to_one_exercise():
    checks = lesson(1)["checks"]
    assert {name for name, _ in inspect.getmembers(checks, inspect.isfunction)} == set(NUMBER_OF)
