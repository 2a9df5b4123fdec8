"""Runs the probes in an order that puts each fault where it belongs.

Every probe needs both an op and the sweep, so one failure cannot say which of them is wrong. Hence:

1. If no op works until we set the result's gradient ourselves, the sweep has no seed.
2. A graph of one node has no order to get wrong, so there each op answers for itself.
3. Longer graphs are built from ops that have passed. What fails then is the sweep's order.
4. A slip that every op shows, in one line that they share, is the sweep's too.
5. An op that is built from others is judged only if those, and the sweep, are right.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

from engine.check.learners import lines, probes, sweep
from engine.check.learners.engine import Engine, agree
from engine.check.learners.probes import Evidence
from engine.check.learners.trial import Trial
from engine.check.learners.uses import VALUE, Use, use_of
from engine.check.results.errors import Fault, Line, Slip
from engine.ops import OPS

__tracebackhide__ = True

Probe = Callable[[Trial], Evidence | None]

HELPERS = ("__add__", "__mul__", "__sub__", "__truediv__")  # to build the longer graphs from
HEADLINES: dict[Slip, str] = {
    "rule": "the rule of {} is wrong",
    "overwrites": "{} overwrites a gradient where it should add to it",
    "no upstream": "{} leaves out the upstream gradient",
}


class Diagnosis:
    """The `faults` of the sweep and of these uses. Other ops may help, but are never blamed."""

    def __init__(self, engine: Engine, uses: Sequence[Use], thorough: bool = False) -> None:
        self.engine, self.thorough = engine, thorough
        helpers = [
            use_of(engine, name, method, (VALUE, VALUE))
            for name in HELPERS
            if (method := engine.methods.get(name))
        ]
        trials = [
            Trial(engine, use) for use in dict.fromkeys([*uses, *helpers]) if engine.can_probe
        ]
        self.trials = {one.use: one for one in trials if one.points and not one.is_detach()}
        self.parts = {use: trial.parts() for use, trial in self.trials.items()}
        self.basic = [trial for use, trial in self.trials.items() if not self.parts[use]]
        self.evidence: dict[Use, list[Evidence]] = {}  # for each use that has been judged
        self.sweep_faults: list[Fault] = []
        if self.basic and self._starts_at_0() and self._sweep_starts():
            self._judge_all()
        else:
            self.evidence.clear()
        firsts = {}  # an op may show the same slip in several forms
        methods = {use.method for use in uses}  # `a * 0` shows no slip of *, but `a * b` does
        for use in [*uses, *(helper for helper in helpers if helper.method in methods)]:
            for evidence in self.evidence.get(use, ()):
                if (use.name, evidence.slip) not in firsts:
                    firsts[use.name, evidence.slip] = self._fault(use, evidence)
        self.faults = [*self.sweep_faults, *firsts.values()]

    def faulty_part(self, use: Use) -> str | None:
        """The name of an op that this use is built from, and that has a fault."""
        faulty = {other.method for other, evidence in self.evidence.items() if evidence}
        return next((part.name for part in self.parts.get(use, ()) if part.method in faulty), None)

    def _starts_at_0(self) -> bool:
        """False if new Values hold a gradient that the sweep keeps, which spoils every op."""
        engine = self.engine
        start = engine.gradient(engine.leaf(1.0))
        if not start or self._count_right_alone() == len(self.basic):
            return True
        line = lines.first_line(vars(engine.kind).get("__init__"))
        self._blame_sweep("no seed", sweep.starts_with(engine, start), line)
        return False

    def _sweep_starts(self) -> bool:
        """Steps 1 and 2. False if the sweep is too broken for any op to be judged."""
        engine, example, seed = self.engine, self.basic[0], None
        right = self._count_right_alone()
        if right == len(self.basic):
            return True
        silent = sum(bool(trial.claims) and not trial.passes_something() for trial in self.basic)
        with suppress(Exception):
            result = example.use(*map(engine.leaf, example.points[0]))
            engine.sweep(result)
            seed = engine.gradient(result)
        if seed == 1:
            if silent < len(self.basic) or len({trial.use.name for trial in self.basic}) == 1:
                return True
            self._blame_sweep("order", sweep.nothing_passed(example.use))
            return False
        engine.seed_by_hand = True
        if self._count_right_alone() > right:
            self._blame_sweep("no seed", sweep.no_seed(engine, seed))
            return True
        engine.seed_by_hand = False
        # Their sweep undoes our seed. Then only an op that ignores its upstream gradient is right.
        if seed and not right or seed == 0 and silent > right:
            self._blame_sweep("no seed", sweep.no_seed(engine, seed))
            return False
        self._count_right_alone()  # again, as the evidence is now that of our own seed
        return True

    def _count_right_alone(self) -> int:
        for trial in self.basic:
            self._try_alone(trial)
        return sum(not self.evidence[trial.use] for trial in self.basic)

    def _try_alone(self, trial: Trial) -> None:
        evidence = probes.alone(trial, self.thorough)
        self.evidence[trial.use] = [evidence] if evidence else []

    def _judge_all(self) -> None:
        """Steps 2 to 5."""
        chains = sweep.Chains(self.engine)
        join = None if chains.stalled else self._right_arithmetic()
        groups = self._choose_probes(chains, join)
        for trial in self.basic:
            self._probe(trial, groups)
        if chains.stalled:
            self._blame_sweep("order", sweep.stalled_chain(self.engine, chains.stalled[0]))
        elif (use := self._right_arithmetic()) and (text := sweep.broken_diamond(self.engine, use)):
            self._blame_sweep("order", text)
        for slip in HEADLINES:
            # Where `twice` is the only probe for it, an op of one operand cannot show this slip.
            least_arity = 2 if slip == "overwrites" and groups[0] == [probes.twice] else 1
            self._move_to_sweep(slip, join, least_arity)
        if all(fault.slip == "no seed" for fault in self.sweep_faults):
            # Fewer parts first: an op has all the parts of any op that it is built from.
            for use in sorted(self.trials, key=lambda use: len(self.parts[use])):
                if self.parts[use] and not self.faulty_part(use):
                    self._try_alone(self.trials[use])
                    self._probe(self.trials[use], groups)

    def _choose_probes(self, chains: sweep.Chains, join: Use | None) -> list[list[Probe]]:
        """The probes that this engine can run, in groups that each look for one slip."""
        adding: list[Probe] = [probes.twice]
        if any(map(probes.keeps_held, self.basic)):
            adding.insert(0, probes.holding)
        elif join:  # the sweep clears the gradients first, or else every op overwrites
            adding.insert(0, partial(probes.shared, join=join))
        above = dict.fromkeys(chains.carriers[:1] + chains.sound[:1])
        return [
            adding,
            [partial(probes.under, carrier=carrier) for carrier in above],
            [partial(probes.over, carrier=carrier) for carrier in chains.sound[:1]],
        ]

    def _probe(self, trial: Trial, groups: list[list[Probe]]) -> None:
        for group in groups:
            if evidence := next(filter(None, (probes.safely(trial, one) for one in group)), None):
                self.evidence[trial.use].append(evidence)

    def _right_arithmetic(self) -> Use | None:
        """One of + * - on two Values, of which nothing bad is known so far."""
        for name in ("+", "*", "-"):
            for trial in self.basic:
                use, point = trial.use, trial.points[0]
                usable = use.name == name and use.arity == 2 and not self.evidence[use]
                if usable and agree(trial.value(point), OPS[name].evaluate(point)):
                    return use
        return None

    def _move_to_sweep(self, slip: Slip, join: Use | None, least_arity: int) -> None:
        """Step 4: take a slip from the ops, if all of them make it alike and in the same line."""
        cases = {}
        for trial in self.basic:
            found = [one for one in self.evidence[trial.use] if one.slip == slip]
            if found:
                cases[trial.use] = found[0]
            elif trial.passes_something() and trial.use.arity >= least_arity:
                return
        if len({use.name for use in cases}) < 2:
            return
        first = next(iter(cases.values()))
        line, *other_lines = {self._writer(use, one) for use, one in cases.items()}
        alike = all(agree(one.ratio or 0.0, first.ratio or 0.0) for one in cases.values())
        if line is None or other_lines or not alike:
            return
        if slip == "overwrites" and join:
            # A sweep that adds up in a dict writes each gradient once, and loses it elsewhere.
            twice = lines.follow(self.engine, lambda a: join(a, a), first.point[:1], 0)
            line = line if twice.shares > 1 else None
        headline = "the sweep is wrong" if slip == "rule" else HEADLINES[slip].format("the sweep")
        self._blame_sweep(slip, f"{headline}, whichever the op: {_words(first)}", line)
        for use in cases:
            self.evidence[use] = [one for one in self.evidence[use] if one.slip != slip]

    def _blame_sweep(self, slip: Slip, text: str, line: Line | None = None) -> None:
        line = line or lines.first_line(self.engine.their_sweep)
        self.sweep_faults.append(Fault(None, slip, text, line))

    def _writer(self, use: Use, evidence: Evidence) -> Line | None:
        """The line that wrote the wrong gradient, or that crashed."""
        if evidence.crash:
            return lines.crash_line(evidence.crash)
        return lines.line_at(lines.follow(self.engine, use, evidence.point, evidence.side).writer)

    def _fault(self, use: Use, evidence: Evidence) -> Fault:
        text = f"{HEADLINES[evidence.slip].format(repr(use.name))}: {_words(evidence)}"
        line = self._own_line(use, evidence) or lines.first_line(use.method)
        return Fault(use.name, evidence.slip, text, line)

    def _own_line(self, use: Use, evidence: Evidence) -> Line | None:
        """The op's own line that is most to blame, if one stands out."""
        other = next((trial for trial in self.basic if trial.use.name != use.name), None)
        if other is None or self.parts[use] or not evidence.in_the_rule:
            return None
        usual = lines.follow(self.engine, other.use, other.points[0], 0)
        if evidence.crash:
            line = lines.crash_line(evidence.crash)
            return line if line and (line.file, line.number) not in usual.places else None
        trail = lines.follow(self.engine, use, evidence.point, evidence.side)
        return lines.line_at(trail.own_line(usual, use.method))


def _words(evidence: Evidence) -> str:
    return f"{evidence.observed}\n{evidence.cure}".strip()
