"""The command, run as a subprocess."""

import json
import math
import os
import signal
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

import bigram
from tests.view.reading import data

NAMES = ["zoë", "emma", "liam", "emma"]
COMMAND = [sys.executable, "-m", "bigram"]
ENVIRONMENT = os.environ | {"PYTHONPATH": str(Path(bigram.__file__).parents[1]), "LC_ALL": "C"}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("list.txt").write_text("\n".join(NAMES), encoding="utf-8")
    bigram.CountsModel(NAMES).save("counts.json")
    bigram.NeuralModel(NAMES, seed=0).save("neural.json")


def run(arguments, status=0):
    done = subprocess.run(
        COMMAND + arguments.split(), capture_output=True, encoding="utf-8", env=ENVIRONMENT
    )
    assert done.returncode == status, done.stderr
    return done


def test_the_demo():
    before, done = os.listdir(), run("")
    names = done.stdout.splitlines()[-20:]
    assert "loss 2.4541" in done.stdout and "floor 2.4541" in done.stdout
    assert all(map(str.isalpha, names)) and not set(names) & set(bigram.read_names())
    assert (os.listdir(), done.stderr) == (before, "")


def test_train_then_sample():
    result = json.loads(run("train list.txt -o model.json --json").stdout)
    assert [result[key] for key in ("names", "pairs", "symbols")] == [4, 19, 9]
    assert result["floor"] <= result["loss"] < result["floor"] + 1e-3
    model = bigram.load("model.json")
    assert model.loss(NAMES) == result["loss"]
    names = run("sample model.json -n 30 --seed 2 --exclude list.txt").stdout.splitlines()
    assert names == model.sample(30, 2, exclude=NAMES)


def test_the_loss_is_reported_without_the_penalty():
    result = json.loads(run("train list.txt -o model.json --l2 1 --json").stdout)
    assert result["loss"] == bigram.load("model.json").loss()


@pytest.mark.parametrize("model", ["counts", "neural"])
def test_the_held_out_loss_is_finite(model):
    result = json.loads(run(f"train list.txt --model {model} --holdout 0.3 --json").stdout)
    assert math.isfinite(result["holdout_loss"]) and result["symbols"] == 9


def test_an_infinite_loss_is_null_in_json():
    done = run("train list.txt --model counts --smoothing 0 --holdout 0.3 --json")
    assert json.loads(done.stdout)["holdout_loss"] is None


def test_a_run_that_ends_short_says_so():
    done = run("train list.txt --optimizer gd --steps 5")
    assert "not converged" in done.stderr and "gap to the floor is 0." in done.stderr
    assert "'aeilmozë'" in done.stdout and "uniform guessing 2.1972" in done.stdout


def test_score():
    _, zoe, unknown, impossible = run("score counts.json Zoë max al").stdout.splitlines()
    assert zoe.split() == ["zoë", "0.25", f"{math.log(4) / 4:.4f}"]
    assert "unknown symbol 'x'" in unknown and "impossible pair start→a, a→l, l→end" in impossible
    assert len(run("score counts.json list.txt").stdout.splitlines()) == 5


def test_plot():
    run("plot counts.json -o map.svg")
    assert "P(next | previous)" in Path("map.svg").read_text(encoding="utf-8")


def page(path):
    return data(SimpleNamespace(html=Path(path).read_text(encoding="utf-8")))


def test_explain_a_name():
    run("explain neural.json emma -o page.html --open e→m")
    assert {"start→e", "e→m", "a→end"} <= {level["name"] for level in page("page.html")["levels"]}


@pytest.mark.parametrize(
    ("typed", "previous", "following"),
    [("Em", "e", "m"), (".s", "\n", "s"), ("a.", "a", "\n"), ("t\\.", "t", ".")],
)
def test_explain_a_pair_ends_at_probability_minus_one_hot(typed, previous, following):
    model = bigram.NeuralModel(["emma", "st.john"], seed=0)
    model.save("neural.json")
    _, path, *_ = run(f"explain neural.json --pair {typed}").stdout.split()
    names = {f"logit[{letter}]": letter for letter in model.alphabet.letters} | {"logit[end]": "\n"}
    _, *rows = page(path)["epilogue"]["table"]
    assert {row[0] for row in rows} == set(names) <= set(page(path)["names"])
    assert names[rows[0][0]] == following
    probabilities = model.table()[model.alphabet.index(previous)]
    for name, _, gradient in rows:
        expected = probabilities[model.alphabet.index(names[name])] - (names[name] == following)
        assert float(gradient) == pytest.approx(expected, rel=1e-3)


def test_a_name_too_large_to_explain_points_to_pair():
    letters = "".join(chr(0x4E00 + n) for n in range(100))
    bigram.NeuralModel([letters]).save("wide.json")
    assert "use --pair" in run(f"explain wide.json {letters}", status=1).stderr
    run(f"explain wide.json --pair {letters[:2]} -o page.html")
    assert page("page.html")["epilogue"]["table"][-1][0] == "89 more, together"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train missing.txt", "missing.txt: No such file"),
        ("train list.txt -o ./list.txt", "overwrite"),
        ("train list.txt -o no/folder.json", "folder that exists"),
        ("train list.txt --smoothing 1", "needs --model counts"),
        ("train list.txt --holdout 2", "between 0 and 1"),
        ("train list.txt --lr nan", "lr must be"),
        ("train list.txt --lr 1e300 --optimizer gd -o neural.json", "smaller learning rate"),
        ("sample list.txt", "not a model file"),
        ("sample counts.json --prefix x", "unknown symbol 'x'"),
        ("score counts.json missing.txt", "No such file"),
        ("score counts.json", "give some names"),
        ("plot counts.json -o map.doc", ".png"),
        ("explain neural.json", "either a name"),
        ("explain neural.json emma --pair em", "either a name"),
        ("explain neural.json --pair emm", "two symbols"),
        ("explain neural.json --pair ex", "unknown symbol 'x'"),
        ("explain counts.json emma -o page.html", "--model neural"),
    ],
)
def test_a_mistake_gets_one_line_and_changes_no_file(arguments, message):
    before = {file: file.read_bytes() for file in Path().iterdir()}
    done = run(arguments, status=1)
    assert message in done.stderr and done.stderr.count("\n") == 1 and done.stdout == ""
    assert before == {file: file.read_bytes() for file in Path().iterdir()}


def test_a_wrong_option_gets_one_line():
    [line] = run("train --steps many", status=2).stderr.splitlines()
    assert "--steps" in line


def test_a_closed_pipe_is_quiet():
    arguments = [*COMMAND, "sample", "counts.json", "-n", "30000"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(arguments, env=ENVIRONMENT, **pipes) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


@pytest.mark.parametrize("command", ["train list.txt", "explain neural.json emma"])
@pytest.mark.parametrize("content", ["ada\nbo\n", '["ada", "bo"]'])
def test_another_kind_of_file_is_never_replaced(command, content):
    Path("mine.json").write_text(content)
    assert "mine.json" in run(f"{command} -o mine.json", status=1).stderr
    assert Path("mine.json").read_text() == content


def test_a_model_or_an_empty_file_is_replaced():
    Path("empty").touch()
    for name in "empty", "neural.json":
        run(f"train list.txt --model counts -o {name}")
        assert isinstance(bigram.load(name), bigram.CountsModel)


def test_the_model_is_saved_though_nobody_reads_the_output():
    reading, writing = os.pipe()
    os.close(reading)
    arguments = [*COMMAND, "train", "list.txt", "--steps", "2", "-o", "model.json"]
    subprocess.run(arguments, env=ENVIRONMENT, stdout=writing, stderr=writing)
    os.close(writing)
    assert isinstance(bigram.load("model.json"), bigram.NeuralModel)


@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_output_that_is_cut_short_is_a_failure(unbuffered):
    resource = pytest.importorskip("resource")
    with open("out.txt", "wb") as out:
        done = subprocess.run(
            [*COMMAND, "sample", "counts.json", "-n", "5000"],
            env=ENVIRONMENT | {"PYTHONUNBUFFERED": unbuffered, "PYTHONDONTWRITEBYTECODE": "1"},
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096)),
            stdout=out,
            stderr=subprocess.PIPE,
        )
    assert done.returncode == 1 and b"too large" in done.stderr and done.stderr.count(b"\n") == 1


@pytest.mark.skipif(os.name == "nt", reason="Windows ends a process without a signal")
def test_being_killed_while_saving_leaves_no_draft():
    program = (
        "import os, signal, bigram\n"
        "os.fsync = lambda file: os.kill(os.getpid(), signal.SIGTERM)\n"
        "bigram.CountsModel(['xy']).save('counts.json')"
    )
    before = sorted(os.listdir())
    done = subprocess.run([sys.executable, "-c", program], env=ENVIRONMENT)
    assert (done.returncode, sorted(os.listdir())) == (-signal.SIGTERM, before)
    assert bigram.load("counts.json").alphabet.letters == "xy"


def test_output_is_utf8_whatever_the_console():
    environment = ENVIRONMENT | {"PYTHONIOENCODING": "cp1252"}
    done = subprocess.run(
        [*COMMAND, "score", "counts.json", "al"], env=environment, capture_output=True
    )
    assert done.returncode == 0 and "a→l" in done.stdout.decode()
