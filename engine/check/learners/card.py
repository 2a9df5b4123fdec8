"""The report card for a whole class: each op that it has, in each form, and its sweep."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from types import FunctionType

from engine.check.learners import lines
from engine.check.learners.diagnosis import Diagnosis
from engine.check.learners.engine import SPECIAL, Engine, agree
from engine.check.learners.trial import Trial, at
from engine.check.learners.uses import VALUE, Point, Use, use_of
from engine.check.results.errors import Fault, GradientError, Line
from engine.check.results.table import Table
from engine.graph.foreign import Unreadable, op_named
from engine.value import Value

__tracebackhide__ = True

NUMBER = 3  # the plain number in `a + 3`. With 2, `a * a`, `a + a` and `2 * a` are easily confused
EXPONENTS = (NUMBER, -1, 0.5)
ACTIVATIONS = ("elu", "gelu", "leaky_relu", "mish", "selu", "silu", "softplus", "square", "swish")


@dataclass(frozen=True)
class Mark:
    """The verdict on one op, or on the sweep."""

    op: str
    tried: str
    values: str
    gradients: str
    passed: bool

    def cells(self) -> tuple[str, ...]:
        """The row as text, one cell for each column."""
        return self.op, self.tried, self.values, self.gradients


@dataclass(repr=False)
class ReportCard(Table[Mark]):
    """The `rows` for the ops that a class has, and the list of those that are `missing`."""

    rows: list[Mark] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)

    @property
    def columns(self) -> tuple[str, ...]:
        """The headings of the table."""
        return "op", "tried", "values", "gradients"

    def footnote(self) -> str:
        """The text under the table."""
        return f"Missing, which is no failure: {', '.join(self.missing)}" if self.missing else ""


def report_card(kind: type) -> ReportCard:
    """Test every op of the class `kind`. Give the card, or raise a GradientError that holds it."""
    engine = Engine.of_class(kind)
    with engine.quiet():
        trials = [Trial(engine, use) for use in _uses(engine)]
        trials = [trial for trial in trials if not _is_absent(trial, trials)]
        if not trials:
            raise TypeError(f"{kind.__name__} has no op to check yet: start with __add__")
        wrong = {trial.use: fault for trial in trials if (fault := _wrong_value(trial))}
        # An op that is built on a wrong value is wrong too, but that is no fault of its own.
        broken = {use.method for use in wrong}
        own = {
            trial.use: wrong[trial.use]
            for trial in trials
            if trial.use in wrong and not any(part.method in broken for part in trial.parts())
        }
        diagnosis = Diagnosis(engine, [trial.use for trial in trials if trial.use not in wrong])

    card = ReportCard(missing=_missing(trials))
    for name in dict.fromkeys(trial.use.name for trial in trials):
        forms = [trial.use for trial in trials if trial.use.name == name]
        if own.keys() & forms:
            values = "WRONG"
        elif wrong.keys() & forms:
            values = "built on a wrong op"
        else:
            values = "ok" if op_named(name) else "not known to us"
        gradients = _gradients_mark([use for use in forms if use not in wrong], diagnosis)
        passed = values in ("ok", "not known to us") and gradients == "ok"
        card.rows.append(Mark(name, ", ".join(map(Use.write, forms)), values, gradients, passed))
    slips = ", ".join(fault.slip for fault in diagnosis.sweep_faults)
    sweep = f"{getattr(engine.their_sweep, '__name__', 'backward')}()"
    card.rows.append(Mark("sweep", sweep, "", f"WRONG: {slips}" if slips else "ok", not slips))

    one_for_each_method = {use.method: fault for use, fault in reversed(own.items())}
    if faults := [*diagnosis.faults, *reversed(one_for_each_method.values())]:
        raise GradientError.listing(faults).with_report(card)
    return card


def _uses(engine: Engine) -> Iterator[Use]:
    """Every form of every op that the class might have, the operators first."""
    for name in SPECIAL:
        if method := engine.methods.get(name):
            for others in _other_operands(name):
                yield use_of(engine, name, method, (VALUE, *others))
    beside = {
        name: function
        for name, function in engine.globals.items()
        if type(function) is FunctionType and function.__globals__ is engine.globals
        if (engine.op_name(name) or name in ACTIVATIONS) and name not in engine.methods
    }
    for name, function in (engine.methods | beside).items():
        count = function.__code__.co_argcount - len(function.__defaults__ or ())
        if name.startswith("_") or function is engine.their_sweep:
            continue
        if engine.op_name(name) == "**":
            yield from (use_of(engine, name, function, (VALUE, n)) for n in EXPONENTS)
        elif engine.op_name(name) or count == 1 and _may_make_a_value(engine, name, function):
            yield use_of(engine, name, function, [VALUE] * max(count, 1))


def _other_operands(name: str) -> list[tuple[object, ...]]:
    """What to pass to a special method, besides the Value itself."""
    if name in ("__neg__", "__abs__"):
        return [()]
    if name.startswith("__r"):
        return [(NUMBER,)]
    return [(VALUE,), *((number,) for number in (EXPONENTS if name == "__pow__" else [NUMBER]))]


def _may_make_a_value(engine: Engine, name: str, method: FunctionType) -> bool:
    """Whether to try a method that we do not know. One such as `draw` must not be called."""
    words = set(method.__code__.co_names)
    makes = {base.__name__ for base in engine.kind.__mro__} | {"__class__"}
    builds_on = {other for other in engine.methods if engine.op_name(other)}
    return hasattr(math, name) or name in ACTIVATIONS or bool(words & (makes | builds_on))


def _is_absent(trial: Trial, trials: list[Trial]) -> bool:
    """Whether a form was never meant to work, as `a ** b` where only numbers are exponents."""
    use, engine = trial.use, trial.engine
    is_method = use.method in engine.methods.values()
    if trial.points:  # a notebook may also hold functions for another class
        result = use(*map(engine.leaf, trial.points[0]))
        return trial.is_detach() or not (is_method or isinstance(result, engine.kind))
    if not trial.domain or isinstance(_error_of(trial), (NotImplementedError, type(None))):
        return True
    if not is_method or not op_named(use.name):
        return True  # it is no op, or it is a function for plain numbers
    return any(other.points and other.use.method is use.method for other in trials)


def _error_of(trial: Trial) -> Exception | None:
    try:
        trial.value(trial.domain[0])
    except Exception as error:
        return error
    return None


def _wrong_value(trial: Trial) -> Fault | None:
    """Compare their op's number with ours."""
    use, engine = trial.use, trial.engine

    def fault(point: Point, outcome: str, line: Line | None = None) -> Fault:
        text = f"the value of {use.name!r} is wrong: `{use.write()}` {at(point)} {outcome}."
        return Fault(use.name, "rule", text, line or lines.first_line(use.method))

    for point in trial.domain if use.op else ():
        try:
            result = use(*map(engine.leaf, point))
            if not engine.owns(result):
                hint = ": a `return` is missing, or the body is not yet written" * (result is None)
                return fault(point, f"returns {result!r:.40}, not a {engine.kind.__name__}{hint}")
            got = engine.number(result)
        except Exception as error:
            if trial.points and isinstance(error, (ValueError, AssertionError, Unreadable)):
                continue  # their op has a smaller domain than ours
            return fault(point, f"raises {error!r}", lines.crash_line(error))
        right = trial.our_value(point)
        if right is not None and not agree(got, right):
            return fault(point, f"gives {got:.9g}, but should give {right:.9g}")
    return None


def _gradients_mark(forms: list[Use], diagnosis: Diagnosis) -> str:
    names = {use.name for use in forms}
    if slips := [fault.slip for fault in diagnosis.faults if fault.op in names]:
        return f"WRONG: {', '.join(slips)}"
    if part := next(filter(None, map(diagnosis.faulty_part, forms)), None):
        return f"built on {part}"
    judged = any(use in diagnosis.evidence for use in forms)
    return "ok" if judged else "not tested"


def _missing(trials: list[Trial]) -> list[str]:
    """What our own Value can do and theirs cannot: whole ops by name, or single forms."""
    names, forms = {t.use.name for t in trials}, {t.use.write() for t in trials}
    ours = [use for use in _uses(Engine.of_class(Value)) if use.op]
    lacking = [use for use in ours if use.name not in names or use.is_operator]
    missing = [use.write() if use.name in names else use.name for use in lacking]
    return [text for text in dict.fromkeys(missing) if text not in forms]
