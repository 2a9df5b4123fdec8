"""Follows the Python stack from one new node to the next.

The core calls the tracer for each new Value. It looks at the frames above, and compares them with
those of the last node: a frame that is gone has returned, and a new one is a new call. So it needs
no hook into the interpreter, and a debugger or a coverage tool keeps its own.
"""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from threading import get_ident
from types import FrameType
from typing import Any

from engine.graph.foreign.watch import Watcher
from engine.graph.outlines import ENGINE_FOLDER, Outline, Outliner, local_variables
from engine.graph.tracing.records import Activation, Place, Script
from engine.support import groups
from engine.value import Value

# Variables are outlined in batches of this size, so that a list of weights that many calls share
# is gone through once for all of them. Until then, the batch keeps them alive.
BATCH = 250


@contextmanager
def trace() -> Iterator[None]:
    """Nodes made inside `with trace():` remember their expression, their call and its variables.

    Pictures then show each Python call as a box, and the stepper shows the source.
    """
    running = groups.tracer.get()
    outer = getattr(running, "__self__", None)
    if isinstance(outer, Tracer) and outer.is_here():
        yield  # the trace around this one already notes everything
        return
    tracer = Tracer()
    try:
        groups.tracer.set(tracer.first_value)
        tracer.watcher.start()
        yield
    finally:
        groups.tracer.set(running)
        tracer.close()


class Running:
    """A frame that was on the stack when the last node was made."""

    __slots__ = ("frame", "script", "activation", "place", "latest")

    def __init__(self, frame: FrameType, script: Script, activation: Activation) -> None:
        self.frame, self.script, self.activation = frame, script, activation
        self.place: Place = (activation, script, frame.f_lasti)
        self.latest: dict[str, Any] = {}  # the last seen value of each variable that is reassigned


class Tracer:
    """The state of one `with trace():`."""

    def __init__(self) -> None:
        self.watcher = Watcher(self.place_of)
        self._thread: int | None = get_ident()
        self._stack: list[Running] = []
        self._depths: dict[FrameType, int] = {}  # each frame's place in the stack
        self._scripts: dict[int, Script] = {}  # by the id of the code, which the script keeps
        self._hidden: dict[str, bool] = {}  # by file name
        self._batch: list[tuple[Activation, Iterable[tuple[str, Any]]]] = []
        self._outlines: dict[int, Outline] = {}  # the last one of each collection, by its id
        self._outside: set[FrameType] = set()  # the frames that were running before the trace
        frame: FrameType | None = sys._getframe()
        while frame:
            self._outside.add(frame)
            frame = frame.f_back

    def is_here(self) -> bool:
        """Whether the trace is still open, and belongs to this thread."""
        return self._thread == get_ident()

    def first_value(self, value: Value) -> Place | None:
        """The hook until our own engine computes something. Then no other needs to be watched."""
        if self.is_here() and type(value) is not Value:
            self.watcher.stop()
            groups.tracer.set(self.later_value)
        return self.place_of(sys._getframe(1))

    def later_value(self, value: Value) -> Place | None:
        """The hook from then on."""
        return self.place_of(sys._getframe(2))

    def place_of(self, frame: Any) -> Place | None:
        """Where the user's code stands, given the frame that is making a node."""
        hidden = self._hidden
        try:
            while hidden[frame.f_code.co_filename]:
                frame = frame.f_back
            running = self._stack[-1]
        except (LookupError, AttributeError):  # a new file, the first node, or no frame is left
            return self._follow(frame)
        if frame is not running.frame:
            return self._follow(frame)
        if frame.f_lasti != running.place[2]:
            self._advance(running)
        return running.place

    def close(self) -> None:
        """Note the last variables, and let go of every frame."""
        self.watcher.stop()
        self._thread = None
        try:
            self._leave(0)
            self._outline_batch()
        finally:
            self._outside.clear()
            del self.watcher.locate  # the two refer to each other

    def _follow(self, frame: FrameType | None) -> Place | None:
        """Bring the stack up to date, after calls have ended or begun."""
        if self._thread != get_ident():  # a thread or a task can inherit the hook
            return None
        entered, depths, stack, hidden = [], self._depths, self._stack, self._hidden
        while frame is not None and frame not in depths:
            file = frame.f_code.co_filename
            if file not in hidden:
                hidden[file] = _is_hidden(frame)
            if not hidden[file]:
                entered.append(frame)
            frame = None if frame in self._outside else frame.f_back
        if entered and sys.gettrace() and _includes_debugger(entered):
            return None
        self._leave(0 if frame is None else depths[frame] + 1)
        if frame is not None and frame.f_lasti != stack[-1].place[2]:
            self._advance(stack[-1])
        for frame in reversed(entered):
            self._enter(frame)
        return stack[-1].place if stack else None

    def _enter(self, frame: FrameType) -> None:
        code, stack = frame.f_code, self._stack
        script = self._scripts.get(id(code))
        if script is None:
            script = self._scripts[id(code)] = Script(code, frame.f_globals)
        site = stack[-1].place if stack else None
        activation = site[0] if site and script.is_comprehension else Activation(script, site)
        self._depths[frame] = len(stack)
        stack.append(running := Running(frame, script, activation))
        if script.reassigned:
            self._note(running, script.reassigned)

    def _advance(self, running: Running) -> None:
        """Move on to the frame's present instruction, noting what was assigned on the way."""
        offset = running.frame.f_lasti
        if names := running.script.reassigned_between(running.place[2], offset):
            self._note(running, names)
        running.place = (running.activation, running.script, offset)

    def _note(self, running: Running, names: list[str]) -> None:
        """After `x = f(x)`, the old `x` would otherwise have no name."""
        variables, latest = running.frame.f_locals, running.latest
        for name in names:
            if name in variables:
                if name in latest and latest[name] is not variables[name]:
                    self._batch.append((running.activation, [(name, latest[name])]))
                latest[name] = variables[name]
        if len(self._batch) > BATCH:
            self._outline_batch()

    def _leave(self, depth: int) -> None:
        """Note the variables of the calls that have returned. A frame still has them then."""
        while len(self._stack) > depth:
            running = self._stack.pop()
            del self._depths[running.frame]
            if not running.script.has_names:
                continue
            if running.activation.site is not None:
                last = running.frame.f_locals
            else:  # it is still running, and if it is a cell, it has the whole notebook's variables
                last = local_variables(running.frame)
                if not running.script.is_function:
                    last = {x: last[x] for x in running.script.code.co_names if x in last}
            if running.latest:
                earlier = [(k, x) for k, x in running.latest.items() if last.get(k) is not x]
                self._batch.append((running.activation, earlier))
            self._batch.append((running.activation, last.items()))
        if len(self._batch) > BATCH:
            self._outline_batch()

    def _outline_batch(self) -> None:
        batch, self._batch = self._batch, []
        outliner = Outliner(
            (Value, *self.watcher.kinds), self.watcher.key_function(), self._outlines
        )
        for activation, named in batch:
            activation.variables += outliner.variables(named)


def _includes_debugger(frames: list[FrameType]) -> bool:
    """Whether a node is being made at a debugger's prompt, which is no part of the program.

    To read the variables of the halted function then would undo any that the user has changed.
    """
    hooks = [getattr(frame.f_back.f_trace, "__code__", None) for frame in frames if frame.f_back]
    return any(frame.f_code is hook for frame, hook in zip(frames, hooks))


def _is_hidden(frame: FrameType) -> bool:
    """The insides of this engine and of NumPy are no part of the user's program."""
    package = str(frame.f_globals.get("__name__")).partition(".")[0]
    return frame.f_code.co_filename.startswith(ENGINE_FOLDER) or package == "numpy"
