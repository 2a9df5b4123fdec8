"""The sicknesses of a network: how each is recognised, and what cures it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import pairwise
from math import comb, hypot, isfinite, log, sqrt

from engine import Value, grad_of
from engine.graph import not_zeroed, read
from engine.loop import not_reached
from engine.support import errors
from nn.diagnosis import guessing
from nn.diagnosis.layers import Layer, Network

# Training itself closes relus and saturates units, so these count only while the loss is poor.
# Both limits are for the loss as a share of that of guessing.
LEARNING = 0.9  # below this, the model has learned something
FITTING = 0.25  # below this, it fits these rows well

MOST, NEARLY_ALL = 0.5, 0.9  # shares of a layer's units or outputs
LARGE_WEIGHTS = 2.0  # times 1 / sqrt(inputs), the size that keeps a sum as large as its inputs
STEEP = 100.0  # a gradient that changes by this factor from end to end vanishes or explodes...
STEEP_STEP = 1.1  # ...if it does so by at least this factor at each step, on average
FAR_ABOVE = 10.0  # times the loss of outputs of 0, for a loss that is no cross-entropy
BY_CHANCE = 0.001  # what a healthy layer shows more often than this is no evidence
MANY_ROWS = 30  # a unit that none of this many different rows opens is of little use in any case
USUAL_SUM = 1.0  # the size of a healthy unit's weighted sum
MOST_NAMED = 3  # layers in one sentence


def find_sicknesses(network: Network) -> list[str]:
    """A sentence or three for each thing that is wrong, with the likeliest cause first."""
    if not any(network.uses[parameter] for parameter in network.parameters):
        return [not_reached("The loss", "the model's parameters") + "."]
    if problem := _not_finite(network):
        return [problem]
    findings = [*_forgotten_zero_grad(network), *_unused(network)]
    share = guessing.share_of_guessing(network)
    if share > FITTING:
        findings += _lifeless(network)
        has_learned = share < LEARNING and not _is_untrained(network)
        for find in _saturated, _along_depth, _along_loops:
            findings += find(network, has_learned)
    return [*findings, *_overconfident(network)]


def root_mean_square(numbers: Iterable[float]) -> float:
    """The typical size of some numbers, whatever their signs."""
    numbers = list(numbers)
    return hypot(*numbers) / sqrt(len(numbers))


def _is_untrained(network: Network) -> bool:
    """One step would have moved a bias that is exactly 0, so any success so far is luck."""
    return any(p.data == 0 and network.gradient_of(p) for p in network.parameters)


def _not_finite(network: Network) -> str | None:
    if not isfinite(network.loss.data):
        error = errors.result_not_finite(network.loss)
        return f"The loss is not finite: {error}. Start again with a smaller learning rate."
    for layer in network.layers:
        for parameter in layer.parameters:
            if not isfinite(network.gradient_of(parameter)):
                error = errors.gradient_not_finite(network.graph, network.gradients, parameter)
                return f"backward() fails in {layer.name}: {error}."
    return None


def _forgotten_zero_grad(network: Network) -> Iterator[str]:
    # Reading the whole graph takes a while, so it is done only if there is a doubt.
    if not network.loss.grad or _holds_its_gradient(network):
        return
    if symptom := not_zeroed(read(network.loss, parameters=network.parameters)):
        for layer in network.layers:
            if symptom.node.original in layer.parameters:
                yield (
                    f"The gradients of {layer.name} are not those of this loss alone, because each "
                    "backward() adds to them. Call zero_grad() before each backward()."
                )


def _holds_its_gradient(network: Network) -> bool:
    """Whether each `.grad` is the true gradient, or a part of it, as clipping leaves it."""
    held, true = grad_of(network.parameters), map(network.gradient_of, network.parameters)
    return all(min(0, whole) <= part <= max(0, whole) for part, whole in zip(held, true))


def _unused(network: Network) -> Iterator[str]:
    if unused := [x for x in network.layers if not any(network.uses[p] for p in x.parameters)]:
        yield (
            f"Nothing reaches {_names(unused)}: the loss does not depend on those parameters, so "
            "they cannot learn. Use them in the forward pass, with no .data or detach() after them."
        )


def _lifeless(network: Network) -> Iterator[str]:
    found = False
    for layer in network.layers:
        if found and not any(total.node.data for total in layer.totals):
            continue  # it only gets zeros from the layer to blame
        if finding := _identical(layer) or _dead(network, layer):
            found = True
            yield finding


def _identical(layer: Layer) -> str | None:
    units = {total.unit for total in layer.totals}
    if not (layer.hidden and layer.activations and len(units) > 1):
        return None
    if len({unit.data for unit in units}) > 1:
        return None
    outputs = defaultdict(list)
    for total in layer.totals:
        outputs[total.unit].append(total.node.data)
    if len(set(map(tuple, outputs.values()))) > 1:
        return None
    return (
        f"All {len(units)} units of {layer.name} are identical, so they compute one number between "
        "them. Start each weight at a random number of its own."
    )


def _dead(network: Network, layer: Layer) -> str | None:
    dead, units = layer.dead_units()
    if not units or dead < NEARLY_ALL * units:
        return None
    if layer.hidden and _may_be_chance(layer, dead, units):
        return None
    # A closed output is right if the loss would rise when it opened.
    if not layer.hidden and all(network.gradient_of(node) >= 0 for node in layer.closed()):
        return None
    count = "its one unit is" if units == 1 else f"{dead} of its {units} units are"
    rows = len(layer.gates) // units
    where = "every row" if rows > 1 else "the only row (take more rows to be sure)"
    if layer.hidden:
        cure = (
            "Start it again with small weights and biases of 0, and use a smaller learning rate, "
            "or use an activation that never closes, such as tanh."
        )
    else:
        cure = "The last layer usually needs no activation: give it activation=None."
    return (
        f"{layer.name} is dead: {count} closed on {where}, and a closed {layer.activation} "
        f"passes no gradient back. {cure}"
    )


def _may_be_chance(layer: Layer, dead: int, units: int) -> bool:
    """Whether a healthy layer could well be this closed, as a small one is on a few rows."""
    sums = defaultdict(set)
    alive = {layer.activations[gate] for gate in set(layer.gates) - set(layer.closed())}
    for gate in layer.closed():
        total = next(x for x, node in zip(gate.inputs, gate.operands) if isinstance(node, Value))
        # A row of zeros closes every relu that has no bias, and so shows nothing.
        if total and layer.activations[gate] not in alive:
            sums[layer.activations[gate]].add(abs(total))
    rows = max(map(len, sums.values()), default=0)
    # A unit that may be open on any share of all rows is closed on n of them once in n + 1 times.
    # It is rarer still if even its nearest sum is unusually far from opening it.
    surprises = [log(len(own) + 1) + max(0, min(own) - USUAL_SUM) for own in sums.values()]
    return rows < MANY_ROWS and log(comb(units, dead)) - sum(surprises) > log(BY_CHANCE)


def _saturated(network: Network, has_learned: bool) -> Iterator[str]:
    limit = NEARLY_ALL if has_learned else MOST
    for layer in network.layers:
        flat, squashers = layer.saturated(), layer.squashers
        if len(flat) <= limit * len(squashers):
            continue
        # A saturated output is right if the loss would rise when it came back towards the middle.
        if not layer.hidden and all(network.gradient_of(x) * x.inputs[0] <= 0 for x in flat):
            continue
        size = root_mean_square(parameter.data for parameter in layer.parameters)
        inputs = layer.totals[0].inputs
        if size > LARGE_WEIGHTS / sqrt(inputs):
            cure = (
                f"Its weights are too large: they are about {size:.2g}, and should start at about "
                f"1/sqrt({inputs}) = {1 / sqrt(inputs):.2g}. If training made them so, use a "
                "smaller learning rate."
            )
        else:
            cure = "Its inputs or biases are too large: scale them to a size of about 1."
        yield (
            f"{layer.name} is saturated: {len(flat) / len(squashers):.0%} of its outputs lie where "
            f"{layer.activation} is nearly flat, so little gradient passes. {cure}"
        )


def _along_depth(network: Network, has_learned: bool) -> Iterator[str]:
    """Compare the hidden layers. The last one is left out: it often starts small on purpose."""
    levels: dict[int, tuple[float, str]] = {}  # at each depth, the layer with the largest gradient
    for layer in network.layers:
        if layer.hidden:
            depth = min(total.depth for total in layer.totals)
            norm = hypot(*(network.gradient_of(total.node) for total in layer.totals))
            levels[depth] = max(levels.get(depth, (0.0, "")), (norm, layer.name))
    norms = [levels[depth][0] for depth in sorted(levels)]
    if len(norms) < 2 or not all(norms):  # a gradient of 0 has another cause, such as a dead layer
        return
    # Side branches go up and down from one layer to the next, but a sickness goes one way.
    growth = _growth_backwards(norms)
    agreeing = sum((a > b) == (growth > 1) for a, b in pairwise(norms))
    if agreeing < 0.7 * (len(norms) - 1):
        return
    first, last = levels[min(levels)][1], levels[max(levels)][1]
    if growth > STEEP:
        yield (
            f"Gradients explode with depth: at {first} they are {_times(growth)} times as large as "
            f"at {last}. Start with smaller weights, of about 1/sqrt(inputs), or pass clip= to fit."
        )
    elif growth < 1 / STEEP and not has_learned:
        yield (
            f"Gradients vanish with depth: at {first} they are {_times(1 / growth)} times smaller "
            f"than at {last}, so the first layers hardly learn. Start with weights of about "
            "1/sqrt(inputs), prefer tanh or relu to sigmoid, and use fewer layers or add each "
            "layer's input to its output."
        )


def _along_loops(network: Network, has_learned: bool) -> Iterator[str]:
    """A layer that a loop applies to its own output has totals at many depths."""
    for layer in network.layers:
        steps = defaultdict(list)
        for total in layer.totals:
            steps[total.depth].append(network.gradient_of(total.node))
        sizes = [root_mean_square(steps[depth]) for depth in sorted(steps)]
        if len(sizes) < 3 or not all(sizes):
            continue
        growth = _growth_backwards(sizes)
        along = f"along the {len(sizes)} steps of the loop through {layer.name}: at the first step"
        if growth > STEEP:
            yield (
                f"Gradients explode {along} they are {_times(growth)} times as large as at the "
                "last. Pass clip=1.0 to fit, or start that layer with smaller weights."
            )
        elif growth < 1 / STEEP and not has_learned:
            yield (
                f"Gradients vanish {along} they are {_times(1 / growth)} times smaller than at the "
                "last, so early inputs teach almost nothing. Use shorter sequences, take a loss at "
                "every step, or add the old state to the new one, as a GRU or an LSTM does."
            )


def _growth_backwards(sizes: list[float]) -> float:
    """The first size over the last, or 1 if the change is too gradual to be exponential."""
    growth = sizes[0] / sizes[-1]
    each_step = growth ** (1 / (len(sizes) - 1))
    return 1.0 if 1 / STEEP_STEP < each_step < STEEP_STEP else growth


def _overconfident(network: Network) -> Iterator[str]:
    outputs = {total.node for total in network.outputs}
    last = [x for x in network.layers if any(total.node in outputs for total in x.totals)]
    cure = (
        f"Start {_names(last or network.layers)} with smaller weights, such as a tenth of these, "
        "and scale the inputs to a size of about 1. If training led here, use a smaller learning "
        "rate."
    )
    if classifier := guessing.as_classifier(network):
        loss, classes, rows = classifier
        # Logits of size 1 cost up to 1 more than uniform guessing, and a few rows can be unlucky.
        if loss > log(classes) + 1 + 3 / sqrt(rows):
            yield (
                f"The cross-entropy is {loss:.3g}, far above the {log(classes):.3g} of uniform "
                f"guessing among {classes} classes: the model is confidently wrong. {cure}"
            )
    else:
        loss, zero = network.loss.data, guessing.loss_if_outputs_were_zero(network)
        luck = 1 + 3 / max(len(outputs), 1)  # one large output weighs more among a few
        if zero > 0 and loss > FAR_ABOVE * (zero + 1) * luck:
            yield (
                f"The loss is {loss:.3g}, far above the {zero:.3g} of guessing 0 for every output: "
                f"the outputs are much too large. {cure}"
            )


def _names(layers: list[Layer]) -> str:
    names = [layer.name for layer in layers]
    if len(names) > MOST_NAMED:
        names[MOST_NAMED - 1 :] = [f"{len(names) - MOST_NAMED + 1} more"]
    return " and ".join([", ".join(names[:-1]), names[-1]] if len(names) > 1 else names)


def _times(factor: float) -> str:
    """A large factor, to two digits."""
    return f"{float(f'{factor:.2g}'):,.0f}" if factor < 1e6 else f"{factor:.0e}"
