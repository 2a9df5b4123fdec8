"""Finding the parameters of a model, and copying their numbers out of it and back in."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from types import SimpleNamespace
from typing import Any

from engine import Op, Value, data_of
from engine.backprop import nodes
from engine.support.groups import group
from engine.support.numbers import as_number
from engine.support.standin import StandIn

# The way from a model to something in it: ("layers", 0, "w") is `model.layers[0].w`.
Path = tuple[Any, ...]
# One leaf, or a list of leaves, or a list of such lists, and so on.
Block = Any
# What is in a container, each with the step that leads to it.
Parts = Iterable[tuple[Any, Any]]

_NO_PARAMETERS = (float, int, str, type(None), Op, StandIn)

# The attribute in which a module lists those of its attributes that were set during a call.
SET_IN_A_CALL = "_set_in_a_call"


class Owner:
    """Something that has parameters in its attributes. `Module` is the one subclass."""

    def parameters(self) -> list[Value]:
        """The leaves in this module's attributes, lists, dicts and sub-modules, each once."""
        return flatten(Search(self, ask_modules=True).blocks.values())


class Key(str):
    """A step of a path that is a dict's key, where a plain str is an attribute."""


class Search:
    """One walk through a model. `blocks` holds the parameters that it found, by their paths.

    With `ask_modules`, a sub-module that has a `parameters` method of its own is asked and not
    searched, so it can hold weights back from training. With `lookalikes`, objects that have such
    a method are searched although they are no modules, as a learner's own layers may not be.
    """

    def __init__(self, model: Any, ask_modules: bool = False, lookalikes: bool = False) -> None:
        self.blocks: dict[Path, Block] = {}
        self._ask_modules, self._lookalikes = ask_modules, lookalikes
        self._seen: dict[int, object] = {}  # holding each object keeps its id from being reused
        self._computed: dict[Value, Path] = {}
        self._kept: list[Path] = []
        self._visit(model, (), kept=False)
        if self._kept:
            self._drop_kept_copies()
        if self._computed:
            self._refuse_computed_weights()

    def _visit(self, thing: Any, path: Path, kept: bool) -> None:
        """Look in `thing`. It is `kept` if a call of its module stored it."""
        if isinstance(thing, Owner):
            self._enter(thing, self._parts_of_module(thing, path), path, kept)
        elif (block := as_block(thing)) is not None:
            self.blocks[path] = block
            if kept:
                self._kept.append(path)
        elif isinstance(thing, Value):
            if not kept:
                self._computed.setdefault(thing, path)
        elif hasattr(thing, "__wrapped__"):  # jit(module) or jit(module.method)
            self._visit(getattr(thing.__wrapped__, "__self__", thing.__wrapped__), path, kept)
        elif self._lookalikes and looks_like_a_module(thing):
            self._enter(thing, vars(thing).items(), path, kept)
        else:
            self._enter(thing, _parts(thing), path, kept)

    def _enter(self, thing: Any, parts: Parts, path: Path, kept: bool) -> None:
        if id(thing) in self._seen:  # a module may point back at its owner
            return
        self._seen[id(thing)] = thing
        stored = vars(thing).get(SET_IN_A_CALL, ()) if isinstance(thing, Owner) else ()
        for step, part in parts:
            is_kept = kept or step in stored
            if type(part) is Value and not is_kept:  # the commonest part, so spare it a call
                self.blocks[*path, step] = part
            elif not isinstance(part, _NO_PARAMETERS):
                self._visit(part, (*path, step), is_kept)

    def _parts_of_module(self, module: Owner, path: Path) -> Parts:
        is_top = not path  # if it has a `parameters` of its own, that has called ours by super()
        if type(module).parameters is Owner.parameters or self._ask_modules and is_top:
            return vars(module).items()
        return self._parts_it_lists(module)

    def _parts_it_lists(self, module: Owner) -> Parts:
        found = set()
        if not self._ask_modules:
            yield from vars(module).items()
            found = set(flatten(self.blocks.values()))
        yield "parameters", [p for p in module.parameters() if p not in found]

    def _drop_kept_copies(self) -> None:
        """A call may keep weights that have a place of their own, such as a row of an embedding."""
        kept = set(self._kept)
        others = set(flatten(block for path, block in self.blocks.items() if path not in kept))
        for path in kept:
            if others.issuperset(flatten(self.blocks[path])):
                del self.blocks[path]

    def _refuse_computed_weights(self) -> None:
        """Tell an activation, which is passed over, from a weight that would never be trained.

        An activation comes from the parameters that were found, or from a call of some module.
        """
        activations = set(flatten(self.blocks.values()))
        hides_a_leaf: set[Value] = set()
        for node in nodes(*self._computed):
            operands = [x for x in node.operands if isinstance(x, Value)]
            if in_a_call(node.group) or not activations.isdisjoint(operands):
                activations.add(node)
            if node.is_leaf or not hides_a_leaf.isdisjoint(operands):
                hides_a_leaf.add(node)
        for node, path in self._computed.items():
            if node in hides_a_leaf and node not in activations:
                raise TypeError(not_a_leaf(spell(path).lstrip("."), node))


def _parts(thing: Any) -> Parts:
    """What a container holds, and nothing for any other object."""
    if isinstance(thing, (list, tuple, deque)):
        return enumerate(thing)
    if isinstance(thing, Mapping):
        return [(Key(key) if isinstance(key, str) else key, item) for key, item in thing.items()]
    if isinstance(thing, SimpleNamespace):
        return vars(thing).items()
    if isinstance(thing, (set, frozenset)) and any(isinstance(x, (Value, Owner)) for x in thing):
        raise TypeError("keep parameters in a list: the order of a set changes from run to run")
    return enumerate(thing.tolist()) if _holds_objects(thing) else ()


def looks_like_a_module(thing: Any) -> bool:
    return hasattr(type(thing), "parameters") and hasattr(thing, "__dict__")


def _holds_objects(thing: Any) -> bool:
    """Whether this is a NumPy array that can hold Values."""
    return getattr(getattr(thing, "dtype", None), "kind", None) == "O" and thing.ndim > 0


def as_block(thing: Any) -> Block | None:
    """`thing` as nested lists of leaves, or None if anything else is in it."""
    if type(thing) is Value:
        return thing
    if not isinstance(thing, (list, tuple)):
        if _holds_objects(thing):
            return as_block(thing.tolist())
        is_leaf = not isinstance(thing, StandIn) and isinstance(thing, Value) and thing.is_leaf
        return thing if is_leaf else None
    if thing and type(thing[0]) is Value and set(map(type, thing)) == {Value}:  # the usual case
        return list(thing)
    first = thing
    while isinstance(first, (list, tuple)) and first and first[0] is not thing:
        first = first[0]
    if not (isinstance(first, Value) or _holds_objects(first)):  # such as a table of data
        return None
    rows = [None if row is thing else as_block(row) for row in thing]
    return None if any(row is None for row in rows) else rows


def in_a_call(region: group | None) -> bool:
    """Whether this group is the call of a module, or lies inside one."""
    while region is not None and region.owner is None:
        region = region.parent
    return region is not None


def not_a_leaf(name: str, node: Value) -> str:
    return (
        f"{name} was computed, as {node.op.show(node.inputs)}, so it is no leaf and cannot be "
        "trained. Do the arithmetic on plain numbers: make a weight with Value(number * 0.1), and "
        "change one with w.data *= 0.1. If it is meant to stay fixed, detach() it"
    )


def spell(path: Path) -> str:
    """The path as it is typed after the model's name, such as `.layers[0].w`."""
    return "".join(f".{step}" if type(step) is str else f"[{step!r}]" for step in path)


def flatten(things: Any) -> list[Value]:
    """The Values in nested lists, dicts, arrays and modules, in order and each once."""
    found: list[Value] = []

    def collect(thing: Any) -> None:
        if isinstance(thing, Value):
            found.append(thing)
        elif type(thing) is list and set(map(type, thing)) == {Value}:  # the usual case
            found.extend(thing)
        elif isinstance(thing, Owner):
            collect(thing.parameters())
        elif isinstance(thing, Iterable) and not isinstance(thing, (str, bytes)):
            for part in thing.values() if isinstance(thing, Mapping) else thing:
                collect(part)
        else:
            hint = ". Call it, as in model.parameters()" if callable(thing) else ""
            raise TypeError(f"a parameter is a leaf such as Value(0.5), not {thing!r:.70}{hint}")

    collect(things)
    return list(dict.fromkeys(found))


def state_of(model: Owner) -> dict[str, Any]:
    return {name: data_of(block) for name, block in _named_blocks(model).items()}


def load_state(model: Owner, state: Mapping[str, Any]) -> None:
    if not isinstance(state, Mapping):
        raise TypeError(f"load_state_dict takes a dict from state_dict(), got {state!r:.60}")
    blocks = _named_blocks(model)
    missing = [name for name in blocks if name not in state]
    unknown = [name for name in state if name not in blocks]
    if missing or unknown:
        problems = [f"it lacks {_some(missing)}"] if missing else []
        problems += [f"the module has no {_some(unknown)}"] if unknown else []
        raise ValueError(f"the state does not fit this module: {', and '.join(problems)}")
    numbers: dict[Value, float] = {}
    for name, block in blocks.items():
        for place, parameter, number in _pair_up(name, block, state[name]):
            if numbers.setdefault(parameter, number) != number:
                raise ValueError(f"{place} is shared, but the state has two numbers for it")
    # Nothing has changed so far, and this is one call, which Ctrl-C cannot stop half way.
    list(map(setattr, numbers, ["data"] * len(numbers), numbers.values()))


def _named_blocks(model: Owner) -> dict[str, Block]:
    named: dict[str, Block] = {}
    for path, block in Search(model).blocks.items():
        name = ".".join(map(str, path))
        if named.setdefault(name, block) is not block:
            raise ValueError(f"two parameters would both be called {name!r}: rename one of them")
    return named


def _pair_up(name: str, block: Block, numbers: Any) -> Iterator[tuple[str, Value, float]]:
    """Each parameter of the block, with its name and the number for it."""
    numbers = numbers.tolist() if hasattr(numbers, "tolist") else numbers
    has = f"a list of {len(block)}" if isinstance(block, list) else "one number"
    given = f"a list of {len(numbers)}" if isinstance(numbers, (list, tuple)) else "one number"
    if has != given:
        raise ValueError(f"{name} is {has} in this module, but {given} in the state")
    if isinstance(block, list):
        for index, (part, numbers_of_part) in enumerate(zip(block, numbers)):
            yield from _pair_up(f"{name}[{index}]", part, numbers_of_part)
        return
    try:
        number = as_number(numbers)
    except (TypeError, ValueError) as error:
        raise type(error)(f"{name} in the state: {error}") from None
    yield name, block, number


def _some(names: list[str]) -> str:
    return repr(names[0]) + (f" and {len(names) - 1} more" if len(names) > 1 else "")
