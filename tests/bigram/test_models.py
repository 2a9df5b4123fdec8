import functools
import itertools
import math
import random
from collections import Counter

import pytest

import nn
from bigram import Alphabet, CountsModel, NeuralModel, hold_out, read_names

FEW = ["ab", "abb", "ba", "b", "ab"]


def test_the_pairs_of_a_name():
    alphabet = Alphabet(["Alex", "st. a"])
    shown = [alphabet.show(pair) for pair in alphabet.pairs("alex")]
    assert shown == ["start→a", "a→l", "l→e", "e→x", "x→end"]
    assert alphabet.index(".") != 0
    with pytest.raises(ValueError, match="unknown symbol 'z'"):
        alphabet.pairs("zed")
    with pytest.raises(TypeError, match="list of names"):
        Alphabet("alex")


def test_counts_by_hand():
    model = CountsModel(FEW)
    assert model.probability("AB") == pytest.approx(3 / 5 * 3 / 4 * 4 / 6)
    assert model.loss(["ab"]) == pytest.approx(-math.log(0.3) / 3)
    assert (model.probability("aa"), model.loss(["aa"])) == (0, math.inf)
    assert CountsModel(FEW, smoothing=1).probability("aa") == pytest.approx(4 / 8 * 1 / 7 * 2 / 7)
    assert [sum(row) for row in CountsModel(FEW, 0.5).table()] == pytest.approx([1, 1, 1])


def test_both_forms_of_the_loss_agree():
    names = ["emma", "liam", "noah", "emma"]
    model, results = NeuralModel(names, seed=1), []
    for form in model.literal_loss, model.weighted_loss:
        model.zero_grad()
        loss = form(names)
        loss.backward()
        results.append([loss.data, *(weight.grad for weight in model.parameters())])
    assert results[0] == pytest.approx(results[1], abs=1e-14)
    assert results[0][0] == pytest.approx(model.loss(names))
    assert len(model.parameters()) == len(model.alphabet) ** 2


def rare_symbols():
    rng, letters = random.Random(5), [chr(0x4E00 + n) for n in range(40)]
    weights = [1 / (rank + 1) ** 2 for rank in range(40)]
    return ["".join(rng.choices(letters, weights, k=3)) for _ in range(3000)]


@pytest.mark.parametrize(
    "names",
    [read_names, rare_symbols, lambda: ["a"], lambda: ["emma", "liam", "noah"]]
    + [lambda: ["a" * 1000], lambda: ["anna"] * 20_000 + ["xerxes"]],
)
def test_adam_reaches_the_floor_on_any_list(names):
    model = NeuralModel(names(), seed=3)
    losses, converged = model.train()
    assert converged and len(losses) < 200
    assert 0 <= model.loss() - model.tally.floor() < 1e-3


@pytest.mark.parametrize("lr", [0.05, 0.3, 5])
def test_adam_reaches_the_floor_at_other_rates(lr):
    assert NeuralModel(["emma", "liam", "noah"], seed=0).train(lr=lr).converged


def test_pooling_unseen_pairs_takes_the_steps_of_plain_adam():
    names = ["emma", "liam", "noah", "olivia"]
    pooled, plain = (NeuralModel(names, seed=0, alphabet=Alphabet([*names, "z"])) for _ in "ab")
    losses = pooled.train(steps=6).losses
    adam = nn.Adam(plain.parameters(), betas=(0.6, 0.5), eps=1e-12)
    expected = nn.fit(plain.weighted_loss, adam, steps=6, schedule=lambda step: 1.5 * 0.9**step)
    assert losses == pytest.approx(expected, abs=1e-7)
    weights = [[weight.data for weight in model.parameters()] for model in (pooled, plain)]
    assert weights[0] == pytest.approx(weights[1], abs=1e-6)


def test_an_interrupted_model_holds_whole_steps(monkeypatch):
    whole, cut = NeuralModel(FEW, seed=0), NeuralModel(FEW, seed=0)
    whole.train(steps=3)

    def interrupt(steps_taken, loss):
        raise KeyboardInterrupt

    monkeypatch.setattr(nn, "fit", functools.partial(nn.fit, callback=interrupt, every=3))
    with pytest.raises(KeyboardInterrupt):
        cut.train()
    assert cut.table() == whole.table()


@pytest.mark.parametrize("l2", [0, 0.1, 100])
@pytest.mark.parametrize("names", [FEW, ["a" * 50], ["ab"]])
def test_plain_descent_never_raises_the_loss(names, l2):
    losses, _ = NeuralModel(names, seed=0).train("gd", steps=200, l2=l2)
    assert all(after <= before + 1e-15 for before, after in itertools.pairwise(losses))


def test_plain_descent_nears_the_floor_of_the_bundled_list():
    model = NeuralModel(read_names(), seed=0)
    model.train("gd", steps=800)
    assert model.loss() - model.tally.floor() < 5e-3


def test_a_huge_alphabet_needs_the_counts_model():
    names = [chr(0x4E00 + n) + chr(0x4E01 + n) for n in range(20_000)]
    with pytest.raises(ValueError, match="--model counts"):
        NeuralModel(names)
    assert [len(name) for name in CountsModel(names, smoothing=1).sample(50)] == [2] * 50


def test_held_out_names_are_never_trained_on():
    names = ["ann", "bo", "cy", "di", "ed"] * 20
    for seed in range(10):
        kept, held = hold_out(names, 0.4, seed)
        assert not set(kept) & set(held) and (len(kept), len(held)) == (60, 40)
    assert [list(map(len, hold_out(names[:3], part))) for part in (0.01, 0.99)] == [[2, 1], [1, 2]]


@pytest.mark.parametrize("model", [CountsModel(FEW), CountsModel(FEW, 2), NeuralModel(FEW, 0)])
@pytest.mark.parametrize("temperature", [1, 0.5])
def test_samples_follow_the_model_given_their_length(model, temperature):
    rows = [[p ** (1 / temperature) for p in row] for row in model.table()]
    chances = {
        name: math.prod(rows[a][b] / sum(rows[a]) for a, b in model.alphabet.pairs(name))
        for length in (2, 3)
        for name in map("".join, itertools.product("ab", repeat=length))
    }
    drawn = Counter(model.sample(10_000, 0, temperature, min_length=2))
    assert all(chances[name] > 0 for name in drawn)
    for name, chance in chances.items():
        assert drawn[name] / 10_000 == pytest.approx(chance / sum(chances.values()), abs=0.015)


def test_sampling_options():
    model = CountsModel(FEW)
    assert {len(name) for name in model.sample(200, 0)} == {1, 2, 3}
    assert {name[:2] for name in model.sample(50, 0, prefix="BA")} == {"ba"}
    assert {len(name) for name in model.sample(5, 0, min_length=900)} == {900}
    assert not set(model.sample(50, 0, exclude=["AB", "b"])) & {"ab", "b"}
    assert model.sample(2, 0, temperature=1e-9) == ["ab", "ab"]


def test_a_seed_gives_the_same_names_everywhere():
    assert CountsModel(read_names()).sample(4, seed=7) == [
        "momshayeykyri",
        "sse",
        "je",
        "xannniareemawyn",
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"min_length": 3}, "no name of 3 to 3"),
        ({"min_length": 3, "max_length": 2}, "got 3 and 2"),
        ({"max_length": 1001}, "1000"),
        ({"prefix": "z"}, "unknown symbol"),
        ({"prefix": "ab", "max_length": 1}, "prefix is longer"),
        ({"exclude": ["ab"]}, "excluded"),
        ({"temperature": 0}, "temperature"),
        ({"n": -1}, "negative"),
    ],
)
def test_a_request_that_cannot_be_met(options, message):
    with pytest.raises(ValueError, match=message):
        CountsModel(["ab"]).sample(**options)
