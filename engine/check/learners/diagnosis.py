"""Runs the probes in an order that lays each fault at the right door.

Every probe needs both an op and the sweep, so a failure alone cannot say which is wrong. Hence:

1. If no op works until we set the result's gradient ourselves, the sweep has no seed.
2. A graph of one node has no order to get wrong, so there each op answers for itself.
3. Longer graphs are built from ops that have passed. What fails then is the sweep's order.
4. A slip that every op shows, in one line that they share, is the sweep's too.
5. An op that is built from others is judged only if those, and the sweep, are right.
"""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from engine.check.learners import lines, sweep
from engine.check.learners.engine import Engine, agree
from engine.check.learners.probes import Evidence, Trial
from engine.check.learners.uses import VALUE, Use, use_of
from engine.check.results.errors import Fault, Line, Slip
from engine.ops import OPS

__tracebackhide__ = True

ARITHMETIC = ("__add__", "__mul__", "__sub__", "__truediv__")
HEADLINES = {
    "rule": "the rule of {} is wrong",
    "overwrites": "{} overwrites a gradient where it should add to it",
    "no upstream": "{} leaves out the upstream gradient",
}


class Diagnosis:
    """The `faults` of the sweep and of these uses. Other ops may help, but are never blamed."""

    def __init__(self, engine: Engine, uses: Sequence[Use], thorough: bool = False) -> None:
        self.engine = engine
        helpers = [
            use_of(engine, name, method, (VALUE, VALUE))
            for name in ARITHMETIC
            if (method := engine.methods.get(name))
        ]
        wanted = dict.fromkeys([*uses, *helpers]) if engine.can_probe else {}
        trials = [Trial(engine, use, thorough) for use in wanted]
        self.trials = {
            trial.use: trial for trial in trials if trial.points and not trial.is_detach()
        }
        self.parts = {use: trial.parts() for use, trial in self.trials.items()}
        self.basic = [trial for use, trial in self.trials.items() if not self.parts[use]]
        self.evidence: dict[Use, list[Evidence]] = {}  # for each use that has been judged
        self.sweep_faults: list[Fault] = []
        if self.basic and self._starts():
            self._judge_all()
        else:
            self.evidence.clear()
        faults = [self._fault(use, one) for use in uses for one in self.evidence.get(use, ())]
        firsts: dict[object, Fault] = {}
        for fault in self.sweep_faults + faults:
            firsts.setdefault((fault.op, fault.slip), fault)
        self.faults = list(firsts.values())

    def _blame_sweep(self, slip: Slip, text: str, line: Line | None = None) -> None:
        line = line or lines.first_line(self.engine.their_sweep)
        self.sweep_faults.append(Fault(None, slip, text, line))

    def _starts(self) -> bool:
        """Try each basic op alone. False if the sweep is too broken for any op to be judged."""
        engine, example = self.engine, self.basic[0]
        if self._any_right_alone():
            return True
        seed = None
        with suppress(Exception):
            result = example.use(*map(engine.leaf, example.points[0]))
            engine.sweep(result)
            seed = engine.gradient(result)
        silent = not any(claim for trial in self.basic for *_, claim in trial.operands())
        text = f"the sweep does not set the result's .{engine.gradient_name} to 1"
        cure = "Set it before the first node is visited: the slope of y by y itself is 1."
        engine.seed_by_hand = True
        if seed != 1 and self._any_right_alone():
            self._blame_sweep("no seed", f"{text}, so every gradient stays 0.\n{cure}")
            return True
        engine.seed_by_hand = False
        if seed not in (1, None) and (seed or silent):
            self._blame_sweep("no seed", f"{text}, but leaves {seed:g} there.\n{cure}")
            return False
        if seed == 1 and silent and len({trial.use.name for trial in self.basic}) > 1:
            self._blame_sweep(
                "order",
                f"the sweep passes nothing back through any op, not even `{example.use.write()}`.\n"
                "It must run the rule of every node, the result first. If it does, then no op "
                "has given its rule to its result.",
            )
            return False
        self._any_right_alone()
        return True

    def _any_right_alone(self) -> bool:
        for trial in self.basic:
            self.evidence[trial.use] = list(filter(None, [trial.alone()]))
        return any(trial.claims and not self.evidence[trial.use] for trial in self.basic)

    def _judge_all(self) -> None:
        engine = self.engine
        # The choice of tools for the longer probes.
        chains = {carrier: sweep.chain(engine, carrier) for carrier in sweep.carriers(engine)}
        sound = [c for c, got in chains.items() if all(agree(x, c.slope**sweep.CHAIN) for x in got)]
        stalled = [] if sound else [carrier for carrier, got in chains.items() if 0 in got]
        self.carrier, self.chain_works = next(iter(sound or chains), None), bool(sound)
        self.join = None if stalled else self._right_arithmetic()
        self.keeps_held = False
        with suppress(Exception):
            self.keeps_held = any(trial.keeps_held() for trial in self.basic)

        for trial in self.basic:
            self._probe(trial)
        if stalled:
            self._blame_sweep("order", sweep.stalled_chain(engine, stalled[0]))
        elif (use := self._right_arithmetic()) and (text := sweep.broken_diamond(engine, use)):
            self._blame_sweep("order", text)
        self._find_shared_slips()

        if all(fault.slip == "no seed" for fault in self.sweep_faults):
            # Fewer parts first: an op has all the parts of any op that it is built from.
            for use in sorted(self.trials, key=lambda use: len(self.parts[use])):
                if self.parts[use] and not self.faulty_part(use):
                    self.evidence[use] = list(filter(None, [self.trials[use].alone()]))
                    self._probe(self.trials[use])

    def _right_arithmetic(self) -> Use | None:
        """One of + - * on two Values, of which nothing bad is known so far."""
        for name in ("+", "*", "-"):
            for trial in self.basic:
                use, point = trial.use, trial.points[0]
                usable = use.name == name and use.arity == 2 and not self.evidence[use]
                if usable and agree(trial.value(point), OPS[name].evaluate(point)):
                    return use
        return None

    def _probe(self, trial: Trial) -> None:
        """Add what the probes after the first one show."""
        adding = [trial.holding] if self.keeps_held else []
        adding += [partial(trial.shared, self.join)] if self.join and not self.keeps_held else []
        found = [next(filter(None, map(trial.safely, [*adding, trial.twice])), None)]
        if self.carrier:
            found.append(trial.safely(partial(trial.under, self.carrier)))
        if self.carrier and self.chain_works:
            found.append(trial.safely(partial(trial.over, self.carrier)))
        self.evidence[trial.use] += filter(None, found)

    def faulty_part(self, use: Use) -> str | None:
        """The name of an op that this use is built from, and that has a fault."""
        for part in self.parts.get(use, ()):
            if any(evidence for other, evidence in self.evidence.items() if _alike(other, part)):
                return part.name
        return None

    def _find_shared_slips(self) -> None:
        """Move a slip from the ops to the sweep, if all of them make it in the same line."""
        for slip in HEADLINES:
            firsts = {
                trial.use: next((one for one in self.evidence[trial.use] if one.slip == slip), None)
                for trial in self.basic
                if self.evidence[trial.use] or any(claim for *_, claim in trial.operands())
            }
            cases = {use: one for use, one in firsts.items() if one}
            if len(cases) < len(firsts) or len({use.name for use in cases}) < 2:
                continue
            places = {self._writer(use, one) for use, one in cases.items()}
            first = next(iter(cases.values()))
            ratios = [one.ratio or 0.0 for one in cases.values()]
            if len(places) == 1 and None not in places and all(agree(x, ratios[0]) for x in ratios):
                self._blame_shared(first, places.pop())
                for use in cases:
                    self.evidence[use] = [one for one in self.evidence[use] if one.slip != slip]

    def _blame_shared(self, evidence: Evidence, line: Line | None) -> None:
        headline = HEADLINES[evidence.slip].format("the sweep")
        if evidence.slip == "rule":
            headline = "the sweep is wrong"
        if evidence.slip == "overwrites" and (join := self.join):
            # A sweep that adds up in a dict writes each gradient once, and loses it elsewhere.
            twice = lines.follow(self.engine, lambda a: join(a, a), (0.7,), 0)
            line = line if twice.shares > 1 else None
        text = f"{headline}, whichever the op: {evidence.observed}\n{evidence.cure}"
        self._blame_sweep(evidence.slip, text.strip(), line)

    def _writer(self, use: Use, evidence: Evidence) -> Line | None:
        """The line that wrote the wrong gradient, or that crashed."""
        if evidence.crash:
            return lines.crash_line(evidence.crash)
        return lines.line_at(lines.follow(self.engine, use, evidence.point, evidence.side).writer)

    def _fault(self, use: Use, evidence: Evidence) -> Fault:
        headline = HEADLINES[evidence.slip].format(repr(use.name))
        text = f"{headline}: {evidence.observed}\n{evidence.cure}".strip()
        return Fault(use.name, evidence.slip, text, self._line(use, evidence))

    def _line(self, use: Use, evidence: Evidence) -> Line | None:
        """The op's own line that is most to blame, or failing that its first line."""
        other = next((trial for trial in self.basic if trial.use.name != use.name), None)
        if other is None or self.parts[use] or not evidence.in_the_rule:
            return lines.first_line(use.method)
        trail = lines.follow(self.engine, use, evidence.point, evidence.side)
        usual = lines.follow(self.engine, other.use, other.points[0], 0)
        if evidence.crash:
            line = lines.crash_line(evidence.crash)
            if line and (line.file, line.number) not in usual.places:
                return line
        return lines.line_at(trail.own_line(usual)) or lines.first_line(use.method)


def _alike(one: Use, other: Use) -> bool:
    """Whether two uses run the same code of theirs."""
    return one.method is other.method
