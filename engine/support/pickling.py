"""How `pickle` and `copy` treat Values and ops, and how the pickles of version 0.1 are opened.

Left to itself, pickle follows each node's operands by recursion, and so fails on a deep graph. We
hand it a node's ancestors first, oldest first. By the time it meets an operand, it has stored that
operand already. Each node is stored once, however many results share it.
"""

import threading
import weakref
from operator import attrgetter
from typing import Any

from engine import ops, value
from engine.op import Op
from engine.support.groups import group
from engine.value import Constant, Node, Value, next_serial

_NOT_STORED = ("serial", "group", "source")  # these describe the process that made the node
_thread = threading.local()


class _Stored(set[Value]):
    """The nodes that the pickler at work has been handed. Only its memo keeps this alive."""

    def __reduce__(self) -> tuple[Any, ...]:
        self.clear()  # a pickler reduces an object only once, so this one has just started
        return tuple, ()

    @classmethod
    def current(cls) -> "_Stored":
        stored = getattr(_thread, "stored", lambda: None)()
        if stored is None:
            stored = cls()
            _thread.stored = weakref.ref(stored)
        return stored


class _Ancestors:
    """Pickles as the list of a node's ancestors that are not stored yet, oldest first."""

    def __init__(self, node: Value, stored: _Stored) -> None:
        self.node, self.stored = node, stored

    def __reduce__(self) -> tuple[Any, ...]:
        found = [self.node]
        self.stored.add(self.node)
        for node in found:
            for operand in node.operands:
                if isinstance(operand, Value) and operand not in self.stored:
                    self.stored.add(operand)
                    found.append(operand)
        return len, (sorted(found[1:], key=attrgetter("serial")),)


def _blank(kind: type[Value], *loaded_first: object) -> Value:
    node = object.__new__(kind)
    _stamp(node)
    return node


def _stamp(node: Value) -> None:
    node.serial, node.group, node.source = next_serial(), None, None


def _reduce(node: Value) -> tuple[Any, ...]:
    everything: Any = object.__getstate__(node)
    attributes, slots = everything
    state = attributes, {name: slots[name] for name in slots if name not in _NOT_STORED}
    if not node.operands:
        return _blank, (type(node),), state
    stored = _Stored.current()
    return _blank, (type(node), stored, _Ancestors(node, stored)), state


def _restore(node: Value, state: tuple[Any, dict[str, Any]]) -> None:
    attributes, slots = state
    if "rank" in slots:  # version 0.1
        slots = _migrate_leaf(node, slots)
    for name, content in {**(attributes or {}), **slots}.items():
        setattr(node, name, content)


def _builtin(name: str) -> Op:
    """There is one of each built-in op, so a pickle refers to it by name."""
    return ops.OPS[name]


# Version 0.1 stored a leaf or a constant as its slots, any other node as rows for `_rebuild`, and
# a user's op with its rule wrapped in the method `_checked`.

_OLD_SLOTS = ("op", "rank", "group", "_left", "_right", "_x", "_y", "_mark", "_saved")


def _migrate_leaf(node: Value, slots: dict[str, Any]) -> dict[str, Any]:
    _stamp(node)
    if slots["op"] is ops.DETACH:
        node.__class__ = Constant
    return {name: slots[name] for name in slots if name not in _OLD_SLOTS}


def _migrate_graph(rows: list[Any]) -> Value:
    made: list[Value] = []
    for data, gradient, label, op, operands, inputs in rows:
        operands = tuple(made[x] if type(x) is int else x for x in operands)  # an int is a row
        made.append(Node(op, data, operands, tuple(inputs)))
        made[-1].grad, made[-1].label = gradient, label
    return made[-1]


def _restore_op(op: Op, state: dict[str, Any]) -> None:
    if "slopes" in state:  # version 0.1
        del state["slopes"]
        [rule] = state.pop("partials").args
        Op.__init__(op, state["name"], state["value"], rule, state["cure"])
    vars(op).update(state)


def install() -> None:
    """Attach all this to the core, whose own files then need not mention pickles."""
    additions: dict[object, dict[str, object]] = {
        Value: {"__reduce__": _reduce, "__setstate__": _restore},
        ops.Builtin: {"__reduce__": lambda op: (_builtin, (op.name,))},
        # The rest is what pickles of version 0.1 look up by name.
        Op: {"__setstate__": _restore_op, "_checked": _restore_op},
        ops: {"_builtin": _builtin},
        value: {"_rebuild": _migrate_graph, "group": group},
    }
    for owner, members in additions.items():
        for name, member in members.items():
            setattr(owner, name, member)
