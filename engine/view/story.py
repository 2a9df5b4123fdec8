"""The frames of the stepper. Every number and every sentence of the page is made here."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from heapq import nlargest
from math import isfinite

from engine.value import Value
from engine.view import captions, notes
from engine.view.chain_rule import NOTHING, Clause, Step, plain, record
from engine.view.diagram import Cell, gradient_cell, largest_gradient, with_gradient
from engine.view.folding import FEW, Box
from engine.view.notes import Note
from engine.view.scene import Arrow, Scene
from engine.view.text import ATOM, counted, number, numeral, span, spell


@dataclass
class Frame:
    """One press of Next."""

    phase: str
    clauses: list[Clause]
    why: str = ""
    box: str = ""  # the box at work
    arrows: list[str] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)
    cells: dict[str, Cell] = field(default_factory=dict)  # the gradients that change, by box
    gifts: dict[str, tuple[str, str]] = field(default_factory=dict)  # from whom, how much
    sample: str = ""  # one of the steps, if the frame stands for many
    question: tuple[list[Clause], str, float] | None = None  # the first clauses, ask, answer


class Story:
    """`frames` runs through the forward pass, then the backward pass."""

    def __init__(self, scene: Scene) -> None:
        self.scene, self.names = scene, scene.names
        steps, self.gradients = record(scene.root, scene.names)
        self._steps: defaultdict[Value, list[Step]] = defaultdict(list)
        for step in steps:
            self._steps[step.node].append(step)
        self._largest = largest_gradient(scene, self.gradients)
        self._so_far: defaultdict[Value, float] = defaultdict(float)
        self._awaited = Counter(step.operand for step in steps)
        self._reached: set[Box] = set()
        self._working = [box for box in scene.boxes if box.nodes[0].operands]

        self.frames = [self._start(), *map(self._forward, self._working), self._seed()]
        for box in reversed(self._working):
            self.frames += self._backward(box)
        self.frames.append(self._end())

    def _start(self) -> Frame:
        inputs = [box for box in self.scene.boxes if box.nodes[0].op is None and not box.folded]
        values = [f"{self._title(x)} = {number(self.scene.value(x.nodes[0]))}" for x in inputs]
        why = "The forward pass starts from the inputs. Each op will remember what it was given."
        return Frame("forward", [[("", _some(values, 6) or "The inputs are ready")]], why)

    def _forward(self, box: Box) -> Frame:
        frame = Frame("forward", [[("upstream", self._title(box))]], box=box.id)
        if box.folded:
            one = len(box.outputs) == 1
            gives = f"{self.names[box.outputs[0]]} =" if one else f"{len(box.outputs):,} values:"
            frame.clauses.append([("", f" gives {gives} {span([x.data for x in box.outputs])}")])
            frame.why = f"This box folds {counted(len(box.nodes), 'node')} into one step."
        else:
            node = box.nodes[0]
            numbers = spell(node.op, [numeral(x) for x in node.inputs]).text
            forms = [self.names[node], self.names.definition(node), numbers, number(node.data)]
            frame.clauses += [[("", f" = {form}")] for form in dict.fromkeys(forms)][1:]
        frame.arrows = [arrow.id for arrow in self.scene.arrows_into[box]]
        frame.notes = _summary(notes.forward(self.scene, box.nodes))
        return frame

    def _seed(self) -> Frame:
        root, name = self.scene.root, self._atom(self.scene.root)
        box = self.scene.box_of[root]
        self._so_far[root] = 1.0
        why = (
            f"The backward pass asks of every node: if it grows a little, how much does {name} "
            f"grow? For {name} itself the answer is 1. All other gradients start at 0."
        )
        clause = [("upstream", f"{name}.grad"), ("", f" = ∂{name}/∂{name} = 1")]
        frame = Frame("backward", [clause], why, box.id)
        if with_gradient(box):
            frame.cells[box.id], frame.gifts[box.id] = self._cell(box), ("as the result", "1")
        return frame

    def _backward(self, box: Box) -> list[Frame]:
        steps = [step for node in box.nodes for step in self._steps.get(node, ())]
        by_arrow: defaultdict[Arrow, list[Step]] = defaultdict(list)
        for step in steps:
            if (source := self.scene.box_of[step.operand]) is not box:
                by_arrow[self.scene.arrow(source, box, step.index)].append(step)
        if not steps:
            frames = [self._says(box, " passes nothing back")]
        elif box.folded:
            frames = [self._all_at_once(box, by_arrow, steps)]
        else:
            frames = [
                self._all_at_once(box, {arrow: some}, some) if some[1:] else self._one(arrow, *some)
                for arrow, some in by_arrow.items()
            ]
        frames[0].why = f"{self._why_now(box)} {frames[0].why}".strip()
        found = _summary(
            note
            for node in box.nodes
            for note in notes.backward(
                self.scene, node, self.gradients[node], self._steps.get(node, ())
            )
        )
        # A step that is not finite has no quiz question, and is where its note belongs.
        failing = [frame for frame in frames if frame.question is None]
        (failing or frames)[0].notes = found
        return frames

    def _one(self, arrow: Arrow, step: Step) -> Frame:
        """One use of the chain rule, in full."""
        frame = Frame("backward", [], self._why_add(arrow, step), arrow.target.id)
        # Folded boxes report all at once, so the running sum may be ahead of the sweep's.
        before = self._so_far[step.operand]
        self._deliver(frame, arrow, [step])
        after = self._so_far[step.operand]
        frame.clauses = replace(step, before=before, after=after).clauses()
        if isfinite(after):
            blank = [("target", f"      ({number(before)} → ?)")]
            ask = f"What is {plain(frame.clauses[0])} after this step?"
            frame.question = [*frame.clauses[:2], blank], ask, after
        return frame

    def _all_at_once(self, box: Box, by_arrow: dict[Arrow, list[Step]], steps: list[Step]) -> Frame:
        """The steps inside a folded box, or into one."""
        frame = self._says(box, f" passes its gradient back in {counted(len(steps), 'step')}")
        if receivers := [self._title(arrow.source) for arrow in by_arrow]:
            several = f"{len(receivers)} boxes" if receivers[2:] else _some(receivers)
            frame.clauses.append([("", " to "), ("target", several)])
        if any(arrow.source in self._reached for arrow in by_arrow):
            frame.why = "Its share is added to what others gave."
        for arrow, some in by_arrow.items():
            self._deliver(frame, arrow, some)
        outputs = set(box.outputs)
        if inside := [step for step in steps if step.operand in outputs]:
            self._receive(frame, box, "from inside", inside)
        largest = max(steps, key=lambda x: (x.operand.op is None, abs(x.local * x.upstream)))
        frame.sample = f"{plain(largest.clauses()[0])} += {_arithmetic(largest)}"
        return frame

    def _says(self, box: Box, words: str) -> Frame:
        return Frame("backward", [[("upstream", self._title(box))], [("", words)]], box=box.id)

    def _deliver(self, frame: Frame, arrow: Arrow, steps: list[Step]) -> None:
        frame.arrows.append(arrow.id)
        self._receive(frame, arrow.source, f"from {self._title(arrow.target)}", steps)

    def _receive(self, frame: Frame, box: Box, giver: str, steps: list[Step]) -> None:
        shares: defaultdict[Value, float] = defaultdict(float)
        for step in steps:
            shares[step.operand] += step.local * step.upstream
            self._so_far[step.operand] += step.local * step.upstream
            self._awaited[step.operand] -= 1
            if not self._awaited[step.operand]:  # a sum in another order may round differently
                self._so_far[step.operand] = self.gradients[step.operand]
        if len(shares) > 1:
            gift = f"{span(list(shares.values()))} to {len(shares):,} nodes"
        elif len(steps) > 1:
            gift = f"{number(sum(shares.values()))} over {len(steps):,} edges"
        else:
            gift = _arithmetic(steps[0])
        frame.cells[box.id], frame.gifts[box.id] = self._cell(box), (giver, gift)
        self._reached.add(box)

    def _end(self) -> Frame:
        leaves = [leaf for leaf in self.scene.leaves if leaf.op is None]
        name = self._atom(self.scene.root)
        why = f"Done. Each leaf's gradient says how fast {name} changes with that leaf."
        if len(leaves) > 6:
            leaves = nlargest(FEW, leaves, key=lambda leaf: abs(self.gradients[leaf]))
            why += " These are the largest."
        results = [f"{self._atom(leaf)}.grad = {number(self.gradients[leaf])}" for leaf in leaves]
        frame = Frame("backward", [[("", f"{x}    ")] for x in results or ["No leaves"]], why)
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
            return f"Why now? Only {users[0]} uses {name}, and it has reported."
        who = _some(users) if len(users) <= FEW else f"all {len(users)}"
        return f"Why now? {name} had to wait for its users, and now {who} have reported."

    def _why_add(self, arrow: Arrow, step: Step) -> str:
        operand, node = self.names[step.operand], self.names[step.node]
        if not arrow.source.folded:
            if arrow.source in self._reached:
                return (
                    f"Why +=? {operand} is used more than once, and its effects along all paths "
                    "add up. A plain = would lose what it had."
                )
            others = arrow.source.users - {arrow.target}
            if waits := [self._title(box) for box in self._working if box in others]:
                return f"{operand} is not done: it is also used by {_some(waits)}."
        hops = [(operand, node, step.local), (node, self.names[self.scene.root], step.upstream)]
        nudges = [f"Nudge {a}, and {b} moves by {number(x)} × the nudge." for a, b, x in hops]
        if step.node is self.scene.root:
            return nudges[0]
        return f"{' '.join(nudges)} The chain rule multiplies the two."

    def _cell(self, box: Box) -> Cell:
        return gradient_cell([self._so_far[node] for node in with_gradient(box)], self._largest)

    def _title(self, box: Box) -> str:
        return captions.mention(self.scene, box)

    def _atom(self, node: Value) -> str:
        return self.names.phrase(node).within(ATOM)


def _arithmetic(step: Step) -> str:
    *_, numbers, product, _ = map(plain, step.clauses())
    return numbers.removeprefix(" = ") + product


def _summary(found: Iterable[Note]) -> list[Note]:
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
