import json
import math
import os
from pathlib import Path

import pytest

from bigram import CountsModel, NeuralModel, load

NAMES = ["zoë", "st. john", "ann"]
# Files as version 1 writes them. They must open in every later release.
VERSION_1 = {"format": "gradwalk-bigram", "version": 1, "letters": "a", "lengths": [1, 2]}
VERSION_1["counts"] = [[0, 1, 2], [1, 0, 2], [1, 1, 1]]
COUNTS_1 = VERSION_1 | {"model": "counts", "smoothing": 0.5}
NEURAL_1 = VERSION_1 | {"model": "neural", "weights": [[0.0, math.log(3)], [0.25, 0.25]]}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.json"


@pytest.mark.parametrize("model", [CountsModel(NAMES, 0.1), NeuralModel(NAMES, seed=1)])
def test_a_reload_is_exact(model, path):
    model.save(path)
    twin = load(path)
    assert (type(twin), twin.table(), twin.loss()) == (type(model), model.table(), model.loss())
    assert twin.sample(seed=1) == model.sample(seed=1)


@pytest.mark.parametrize(("content", "chance"), [(COUNTS_1, 2.5 / 3 * 2.5 / 4), (NEURAL_1, 0.375)])
def test_version_1_opens(content, chance, path):
    path.write_text(json.dumps(content))
    assert load(path).probability("a") == pytest.approx(chance)


@pytest.mark.parametrize(("kind", "loss"), [("counts", 0.3877455136), ("neural", 0.3877723437)])
def test_files_written_by_the_first_release_give_the_same_results(kind, loss):
    model = load(Path(__file__).with_name("version-1") / f"{kind}.json")
    assert model.loss(NAMES) == pytest.approx(loss, abs=1e-10)
    assert model.sample(3, seed=1) == ["zohn", "zohnn", "zoë"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (COUNTS_1 | {"version": 2}, "version 2.*upgrade"),
        ([], "not a model file"),
        (VERSION_1, "no 'model'"),
        (COUNTS_1 | {"smoothing": -1}, "smoothing"),
        (COUNTS_1 | {"letters": "aa"}, "letters"),
        (COUNTS_1 | {"lengths": [3, 2]}, "lengths"),
        (COUNTS_1 | {"counts": [[0, 2, 1]]}, "counts"),
        (COUNTS_1 | {"counts": [[0, 1, -1]]}, "counts"),
        (COUNTS_1 | {"counts": None}, "damaged"),
        (NEURAL_1 | {"weights": [[0, 1]]}, "weights"),
        (NEURAL_1 | {"weights": [[0, 1], [math.nan, 1]]}, "weights"),
    ],
)
def test_damage_is_named(content, message, path):
    path.write_text(json.dumps(content))
    with pytest.raises(ValueError, match=message):
        load(path)


def test_a_failed_save_leaves_the_old_file_and_no_litter(path, monkeypatch):
    def disk_full(descriptor):
        raise OSError(28, "No space left on device")

    path.write_text("old")
    monkeypatch.setattr(os, "fsync", disk_full)
    with pytest.raises(OSError, match="No space.*model.json"):
        CountsModel(NAMES).save(path)
    assert [file.read_text() for file in path.parent.iterdir()] == ["old"]
