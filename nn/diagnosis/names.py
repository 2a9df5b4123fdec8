"""Sorting a model's parameters into groups, under the names that the user gave them."""

from collections.abc import Iterator, Mapping
from inspect import isfunction, ismethod
from types import CodeType, SimpleNamespace
from typing import Any, NamedTuple

from engine import Value
from nn.parameters import Block, Owner, Path, Search, as_block, flatten, looks_like_a_module, spell


class Group(NamedTuple):
    """Parameters that belong together: a layer of neurons, a matrix, a vector or one number."""

    name: str
    parameters: dict[Value, Path]


def parameter_groups(model: Any, variables: dict[str, Any]) -> list[Group]:
    """The groups of `model`. `variables` are those of the user's code, where it has its name."""
    variables = {name: thing for name, thing in variables.items() if not name.startswith("_")}
    name = next((name for name, thing in variables.items() if thing is model), "model")
    model = getattr(model, "__wrapped__", model)  # from inside jit
    if ismethod(model):
        return parameter_groups(model.__self__, variables)
    if isfunction(model):
        blocks = _blocks_in(dict(_variables_used(model, set())))
    elif (block := as_block(model)) is not None:
        blocks = _better_named(flatten(block), variables, model) or {(name,): block}
    else:
        blocks = _blocks_of(name, model)
    if not blocks:
        raise TypeError(
            "diagnose(model, loss) needs a module, or the lists, dicts or arrays that hold the "
            f"weights, but found no parameter in {model!r:.60}"
        )
    return _group([part for path, block in blocks.items() for part in _matrices(path, block)])


def name_of(path: Path) -> str:
    return spell(path).removeprefix(".")


def _blocks_of(name: str, model: Any) -> dict[Path, Block]:
    if hasattr(model, "__dict__") and not isinstance(model, (Owner, Mapping)):  # a plain class
        model = SimpleNamespace(**vars(model))
    return {(name, *path): block for path, block in Search(model, lookalikes=True).blocks.items()}


def _blocks_in(variables: dict[str, Any]) -> dict[Path, Block]:
    """The parameters that these variables hold. Deep paths come first, as they say the most."""
    blocks: dict[Path, Block] = {}
    for name, thing in variables.items():
        if (block := as_block(thing)) is not None:
            blocks[name,] = block
        elif _may_be_a_model(thing):
            blocks |= _blocks_of(name, thing)
    return dict(sorted(blocks.items(), key=lambda item: -len(item[0]) - _axes(item[1])))


def _may_be_a_model(thing: Any) -> bool:
    """Judged by its first item, so that a large data set is not searched."""
    while isinstance(thing, (list, tuple, dict)) and thing:
        thing = next(iter(thing.values() if isinstance(thing, dict) else thing))
    thing = getattr(thing, "__wrapped__", thing)
    return looks_like_a_module(thing) or as_block(thing) is not None


def _better_named(
    parameters: list[Value], variables: dict[str, Any], model: Any
) -> dict[Path, Block] | None:
    """The other variables that hold all of `parameters`, as W1 and b1 do for `[W1, b1]`."""
    blocks, unnamed = {}, set(parameters)
    others = {name: thing for name, thing in variables.items() if not _holds(thing, model)}
    for path, block in _blocks_in(others).items():
        if unnamed.issuperset(inside := flatten(block)):
            blocks[path] = block
            unnamed.difference_update(inside)
    return None if unnamed else blocks


def _holds(thing: Any, model: Any) -> bool:
    return thing is model or isinstance(thing, (list, tuple)) and any(x is model for x in thing)


def _variables_used(function: Any, seen: set[object]) -> Iterator[tuple[str, Any]]:
    """What a function reads from outside itself, and the functions of its file that it calls."""
    seen.add(function)
    names = _names_in(function.__code__)
    used = {name: function.__globals__[name] for name in names if name in function.__globals__}
    cells = [cell.cell_contents for cell in function.__closure__ or ()]
    for name, thing in (used | dict(zip(function.__code__.co_freevars, cells))).items():
        if not isfunction(thing):
            yield name, thing
        elif thing not in seen and thing.__globals__ is function.__globals__:
            yield from _variables_used(thing, seen)


def _names_in(code: CodeType) -> list[str]:
    inner = [constant for constant in code.co_consts if isinstance(constant, CodeType)]
    return [*code.co_names, *(name for part in inner for name in _names_in(part))]


def _axes(block: Block) -> int:
    """0 for one Value, 1 for a vector, 2 for a matrix, and so on."""
    return 1 + _axes(block[0]) if isinstance(block, list) else 0


def _matrices(path: Path, block: Block) -> Iterator[tuple[Path, Block]]:
    """Cut a block into matrices, vectors and single Values."""
    if isinstance(block, list) and set(map(_axes, block)) not in ({0}, {1}):
        for index, part in enumerate(block):
            yield from _matrices((*path, index), part)
    else:
        yield path, block


def _group(blocks: list[tuple[Path, Block]]) -> list[Group]:
    """Each block is a group, except that the neurons in one list make a group together."""
    # A neuron is an item of a list that has only vectors and single Values in its attributes.
    not_neurons = {
        path[:length] for path, block in blocks for length in range(len(path) - (_axes(block) < 2))
    }
    groups: dict[Path, dict[Value, Path]] = {}
    grouped: set[Value] = set()
    for path, block in blocks:
        in_a_neuron = len(path) > 2 and type(path[-2]) is int and type(path[-1]) is not int
        key = path[:-2] if in_a_neuron and path[:-1] not in not_neurons else path
        for parameter, place in _places(path, block):
            if parameter not in grouped:
                grouped.add(parameter)
                groups.setdefault(key, {})[parameter] = place
    return [Group(name_of(_shorten(key, groups)), found) for key, found in groups.items()]


def _places(path: Path, block: Block) -> Iterator[tuple[Value, Path]]:
    if isinstance(block, list):
        for index, part in enumerate(block):
            yield from _places((*path, index), part)
    else:
        yield block, path


def _shorten(key: Path, keys: Mapping[Path, object]) -> Path:
    """`model.layers[0]` for `model.layers[0].neurons`, as there is nothing else in that layer."""
    owner = key[:-1]
    alone = sum(other[: len(owner)] == owner for other in keys) == 1
    return owner if owner and alone and type(key[-1]) is str else key
