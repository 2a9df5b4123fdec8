"""Where in the user's program a node is being made. Each new Value keeps the answer."""

from __future__ import annotations

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

# The innermost `with group(...)` of this thread. It becomes a new Value's `.group`.
open_group: ContextVar[group | None] = ContextVar("open_group", default=None)
# Under `engine.trace()`, a function that is called with each new Value, and gives its `.source`.
tracer: ContextVar[Callable[[Any], Any] | None] = ContextVar("tracer", default=None)


class group:  # lower case, as context managers are
    """`with group("softmax"):` names the nodes made inside, so that pictures show them as a box."""

    __slots__ = ("name", "owner", "parent")

    def __init__(self, name: str, owner: Callable[[], object] | None = None) -> None:
        self.name = name
        self.owner = owner  # a weak reference to the module being called, if it is one

    def __enter__(self) -> None:
        self.parent: group | None = open_group.get()
        open_group.set(self)

    def __exit__(self, *error: object) -> None:
        open_group.set(self.parent)
