"""draw, steps and explain on the engines that learners write."""

import pytest

from engine import Value, draw, explain, steps
from tests.learners.corpus import STYLES, Slip, build, slips
from tests.view.reading import boxes, data, parts, words


def program(Value):
    a, b = Value(0.5), Value(-1.5)
    p = a * b
    h = p.tanh()
    y = h * 3.0 + a * a
    return {"a": a, "b": b, "p": p, "h": h, "y": y}


@pytest.mark.parametrize("style", STYLES)
def test_a_right_engine_gets_the_same_numbers_as_ours_and_no_mark(style):
    theirs = build(style)
    found, ours = program(theirs.Value), program(Value)
    theirs.backward(found["y"])
    ours["y"].backward()
    last = {id(step.operand): step.after for step in steps(found["y"])}
    assert [last[id(found[x])] for x in "abp"] == pytest.approx([ours[x].grad for x in "abp"])
    assert "wrong" not in words(draw(found["y"])) + str(steps(found["y"]))
    assert data(explain(found["y"]))["notes"] == []


def test_only_the_first_place_that_parts_from_the_chain_rule_is_wrong():
    theirs = build("closures", Slip("tanh", "no upstream"))
    a, b, p, h, y = program(theirs.Value).values()
    theirs.backward(y)
    before = [x.grad for x in (a, b, p, h, y)]

    picture = draw(y)
    assert [box[0] for box in parts(picture, "node") if "wrong" in box] == ["p"]
    assert boxes(picture)["p"][-3:] == ["grad 0.5966", "wrong", "should be 1.79"]
    assert " ".join(boxes(picture)["b"]).endswith("* chain rule: 0.8949")
    (marked,) = [step for step in steps(y) if "wrong" in str(step)]
    assert marked.operand is p and str(marked).endswith("(0 → 1.79)  wrong: .grad holds 0.5966")
    page = data(explain(y))
    assert [page["names"][note[1]] for note in page["notes"]] == ["p"]
    assert [x.grad for x in (a, b, p, h, y)] == before


def test_a_sweep_that_sets_no_seed_is_pointed_out():
    theirs = build("closures", next(x for x in slips("closures") if x.kind == "no seed"))
    y = program(theirs.Value)["y"]
    theirs.backward(y)
    assert boxes(draw(y))["y"][-3:] == ["grad 0", "wrong", "should be 1"]
    right = build("closures").Value(2.0).tanh()
    assert "grad" not in words(draw(right))


def test_after_an_update_no_false_gradient_is_offered():
    theirs = build("closures")
    a, b, _, _, y = program(theirs.Value).values()
    theirs.backward(y)
    a.data, b.data = a.data - 0.1, b.data + 0.3
    assert boxes(draw(y))["b"][-1] == "* not checked"
    for text in (words(draw(y)), str(steps(y)), str(data(explain(y))["notes"])):
        assert "has been updated" in text and "wrong" not in text
