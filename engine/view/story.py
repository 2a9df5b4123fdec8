"""The frames of the stepper. Every number and every sentence of the page is made here."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from heapq import nlargest
from math import isfinite

from engine import backprop
from engine.backprop import NOTHING
from engine.value import Value
from engine.view import captions, notes
from engine.view.chain_rule import Sentence, Step, plain, record
from engine.view.diagram import Cell, gradient_cell, largest_gradient, with_gradient
from engine.view.folding import FEW, Box
from engine.view.scene import Arrow, Scene
from engine.view.text import ATOM, counted, number, numeral, span, spell


@dataclass
class Frame:
    """One press of Next."""

    phase: str
    sentence: Sentence
    why: str = ""
    box: str = ""  # the box at work
    arrows: list[str] = field(default_factory=list)
    notes: list[tuple[str, str]] = field(default_factory=list)
    cells: dict[str, Cell] = field(default_factory=dict)  # the gradients that change, by box
    gifts: dict[str, list[tuple[str, str]]] = field(default_factory=dict)  # from whom, how much
    question: tuple[Sentence, str, float] | None = None  # the start of the sentence, ask, answer


class Story:
    """`frames` runs through the forward pass, then the backward pass."""

    def __init__(self, scene: Scene) -> None:
        self.scene, self.names = scene, scene.names
        self.gradients = backprop.gradients(scene.root)
        self._steps: defaultdict[Value, list[Step]] = defaultdict(list)
        for step in record(scene.root, scene.names):
            self._steps[step.node].append(step)
        self._largest = largest_gradient(scene, self.gradients)
        self._so_far: defaultdict[Value, float] = defaultdict(float)
        self._reported: defaultdict[Box, list[Box]] = defaultdict(list)
        self._working = [box for box in scene.boxes if box.nodes[0].rank != 0.0]

        self.frames = [self._start(), *map(self._forward, self._working), self._seed()]
        for box in reversed(self._working):
            self.frames += self._backward(box)
        self.frames.append(self._end())

    def _start(self) -> Frame:
        inputs = [box for box in self.scene.boxes if box.nodes[0].op is None and not box.folded]
        values = [f"{self._title(x)} = {number(self.scene.value(x.nodes[0]))}" for x in inputs]
        why = "The forward pass starts from the inputs. Each op will remember what it was given."
        return Frame("forward", [("", _some(values, 6) or "The inputs are ready")], why)

    def _forward(self, box: Box) -> Frame:
        if box.folded:
            values = span([node.data for node in box.outputs])
            one = len(box.outputs) == 1
            gives = f"{self.names[box.outputs[0]]} =" if one else f"{len(box.outputs):,} values:"
            working, why = f" gives {gives} {values}", self._folded(box)
        else:
            node, why = box.nodes[0], ""
            numbers = spell(node.op, [numeral(x) for x in node.inputs]).text
            forms = [self.names[node], self.names.definition(node), numbers, number(node.data)]
            working = "".join(f" = {form}" for form in list(dict.fromkeys(forms))[1:])
        found = (note for node in box.nodes for note in notes.about_value(self.scene, node))
        arrows = [arrow.id for arrow in self.scene.arrows.values() if arrow.target is box]
        sentence = [("upstream", self._title(box)), ("", working)]
        return Frame("forward", sentence, why, box.id, arrows, _summary(found))

    def _seed(self) -> Frame:
        root, name = self.scene.root, self._atom(self.scene.root)
        box = self.scene.box_of[root]
        self._so_far[root] = 1.0
        why = (
            f"The backward pass asks of every node: if it grows a little, how much does {name} "
            f"grow? For {name} itself the answer is 1. All other gradients start at 0."
        )
        sentence = [("upstream", f"{name}.grad"), ("", f" = ∂{name}/∂{name} = 1")]
        frame = Frame("backward", sentence, why, box.id)
        if with_gradient(box):
            frame.cells[box.id], frame.gifts[box.id] = self._cell(box), [("as the result", "1")]
        return frame

    def _backward(self, box: Box) -> list[Frame]:
        steps = [step for node in box.nodes for step in self._steps.get(node, ())]
        by_arrow: defaultdict[Arrow, list[Step]] = defaultdict(list)
        for step in steps:
            if (source := self.scene.box_of[step.operand]) is not box:
                by_arrow[self.scene.arrow(source, box, step.index)].append(step)
        if box.folded:
            frames = [self._through_folded(box, by_arrow, steps)]
        else:
            frames = [self._along(arrow, taken) for arrow, taken in by_arrow.items()]
        frames = frames or [self._nothing_passes(box)]
        frames[0].why = f"{self._why_now(box)} {frames[0].why}".strip()
        found = _summary(
            note
            for node in box.nodes
            for note in notes.about_node(
                self.scene, node, self.gradients[node], self._steps.get(node, ())
            )
        )
        failing = [frame for frame in frames if frame.question is None]
        (failing or frames)[0].notes = found
        return frames

    def _along(self, arrow: Arrow, steps: list[Step]) -> Frame:
        """A single node reports to one box."""
        frame = Frame("backward", [], box=arrow.target.id)
        operand = steps[0].operand
        before, again = self._so_far[operand], bool(self._reported[arrow.source])
        self._deliver(frame, arrow, steps)
        if len(steps) > 1:
            frame.sentence = [
                ("upstream", self._title(arrow.target)),
                ("", f" passes its gradient along {len(steps):,} edges to "),
                ("target", self._title(arrow.source)),
            ]
            frame.why = f"Each follows the chain rule, as the largest does: {_strongest(steps)}"
            return frame
        # Folded boxes report all at once, so the running sum may be ahead of the sweep's.
        after = self._so_far[operand]
        clauses = replace(steps[0], before=before, after=after).clauses()
        frame.sentence = [piece for clause in clauses for piece in clause]
        if isfinite(after):
            ask = f"What is {plain(clauses[0])} after this step?"
            frame.question = [*clauses[0], *clauses[1], ("", " = ?")], ask, after
        if not arrow.source.folded:
            frame.why = self._why_add(arrow, again)
        return frame

    def _through_folded(
        self, box: Box, by_arrow: dict[Arrow, list[Step]], all: list[Step]
    ) -> Frame:
        """A folded box is one frame, however many steps it holds."""
        if not all:
            return self._nothing_passes(box)
        frame = Frame("backward", [("upstream", self._title(box))], self._folded(box), box.id)
        again = [arrow for arrow in by_arrow if self._reported[arrow.source]]
        for arrow, steps in by_arrow.items():
            self._deliver(frame, arrow, steps)
        frame.sentence.append(("", f" passes its gradient back in {counted(len(all), 'step')}"))
        if receivers := [self._title(arrow.source) for arrow in by_arrow]:
            frame.sentence += [("", ", to "), ("target", _some(receivers))]
        if again:
            frame.why = f"It adds to what {self._title(again[0].source)} had from others."
        to_leaves = [step for step in all if step.operand.op is None]
        frame.why += f" Its largest step{' to a leaf' * bool(to_leaves)}: "
        frame.why += _strongest(to_leaves or all)
        return frame

    def _nothing_passes(self, box: Box) -> Frame:
        sentence = [("upstream", self._title(box)), ("", " passes nothing back")]
        return Frame("backward", sentence, box=box.id)

    def _deliver(self, frame: Frame, arrow: Arrow, steps: list[Step]) -> None:
        source, giver = arrow.source, self._title(arrow.target)
        shares: defaultdict[Value, float] = defaultdict(float)
        for step in steps:
            shares[step.operand] += step.local * step.upstream
            self._so_far[step.operand] += step.local * step.upstream
        if len(shares) > 1:
            gifts = [f"{span(list(shares.values()))} to {len(shares):,} nodes"]
        elif len(steps) > self.scene.wide:
            gifts = [f"{number(sum(shares.values()))} over {len(steps):,} edges"]
        else:
            gifts = ["".join(map(plain, step.clauses()[3:5])).removeprefix(" = ") for step in steps]
        frame.arrows.append(arrow.id)
        frame.cells[source.id] = self._cell(source)
        frame.gifts[source.id] = [(f"from {giver}", gift) for gift in gifts]
        self._reported[source].append(arrow.target)

    def _end(self) -> Frame:
        leaves = [leaf for leaf in self.scene.leaves if leaf.op is None]
        name = self._atom(self.scene.root)
        why = f"Done. Each leaf's gradient says how fast {name} changes with that leaf."
        if len(leaves) > 6:
            leaves = nlargest(FEW, leaves, key=lambda leaf: abs(self.gradients[leaf]))
            why += " These are the largest."
        results = [f"{self._atom(leaf)}.grad = {number(self.gradients[leaf])}" for leaf in leaves]
        frame = Frame("backward", [("", ",  ".join(results) or "There are no leaves")], why)
        leftovers = notes.leftover_gradients(self.scene, self.gradients)
        if lines := notes.forgotten_zeroing(self.scene, leftovers):
            frame.notes = [("Not zeroed", " ".join(lines))]
        return frame

    def _why_now(self, box: Box) -> str:
        name = self._title(box)
        if all(self.gradients[node] is NOTHING for node in box.outputs):
            return f"No gradient reached {name}: every way back to it has a closed gate."
        if not box.users:
            return ""
        users = [self._title(user) for user in reversed(self._working) if user in box.users]
        if len(users) == 1:
            return f"Why now? The only user of {name} is {users[0]}, which has reported."
        return f"Why now? {name} had to wait for all its users, and {_some(users)} have reported."

    def _why_add(self, arrow: Arrow, again: bool) -> str:
        name = self._title(arrow.source)
        if again:
            return (
                f"Why +=? {name} is used more than once, and its effects along all paths add up. "
                "A plain = would lose what it had."
            )
        waits = [self._title(x) for x in self._working if x in arrow.source.users - {arrow.target}]
        return f"{name} is not done: it still waits for {_some(waits)}." if waits else ""

    def _cell(self, box: Box) -> Cell:
        return gradient_cell([self._so_far[node] for node in with_gradient(box)], self._largest)

    def _folded(self, box: Box) -> str:
        return f"This box folds {counted(len(box.nodes), 'node')}."

    def _title(self, box: Box) -> str:
        title = captions.title(self.scene, box)
        return f"“{title}”" if box.folded else title

    def _atom(self, node: Value) -> str:
        return self.names.phrase(node).within(ATOM)


def _strongest(steps: list[Step]) -> str:
    step = max(steps, key=lambda step: abs(step.local * step.upstream))
    target, rule, _, numbers, product, _ = map(plain, step.clauses())
    return target + rule + numbers + product


def _summary(found: Iterable[tuple[str, str]]) -> list[tuple[str, str]]:
    """The first note of each kind, with a count if there are more."""
    found = list(found)
    counts, first = Counter(heading for heading, _ in found), dict(reversed(found))
    return [
        (heading, first[heading] + f" This box holds {count:,} such places." * (count > 1))
        for heading, count in counts.items()
    ]


def _some(names: list[str], most: int = FEW + 1) -> str:
    if len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1:,} others"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
