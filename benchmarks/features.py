"""Every feature at a usual size and at ten times that, to see that cost grows with the job.

python -m benchmarks.features [WORD]    (only the features with WORD in their name)
"""

import json
import os
import pickle
import random
import resource
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import chdir
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import bigram
import engine
import nn
from benchmarks.harness import duration, in_process, print_header, print_row, seconds
from benchmarks.moons import moons
from engine import backprop

ROOT = Path(bigram.__file__).parents[1]
Work = Callable[[], object]
FEATURES: dict[str, tuple[Callable[[int], Work], int]] = {}


def feature(name: str, size: int) -> Callable[[Callable[[int], Work]], Callable[[int], Work]]:
    """Register a function that prepares the work for a given size."""
    return lambda prepare: FEATURES.setdefault(name, (prepare, size))[0]


def recurrence(x: Any, ops: int) -> Any:
    y = x
    for _ in range(ops // 3):
        y = (y * x + 0.1).tanh()
    return y


def network(parameters: int) -> nn.MLP:
    return nn.MLP(8, [parameters // 10, 1], engine.tanh, rng=random.Random(0))


def relu_sum(x: Any, ops: int) -> Any:
    """A sum of terms, in the few ops that every learner's engine has."""
    terms = [(x * (number / ops) + 0.1).relu() for number in range(ops // 6)]
    while len(terms) > 1:  # added in pairs, since a recursive sweep cannot go deep
        terms = [sum(terms[at + 1 : at + 2], terms[at]) for at in range(0, len(terms), 2)]
    return terms[0]


def micrograd_value(number: float) -> Any:
    return import_module("micrograd.engine").Value(number)


def notebook_display() -> Callable[[object], object]:
    return import_module("IPython.core.formatters").DisplayFormatter().format


class Letters(nn.Module):
    """The loss of a small model that guesses a letter from the three before it."""

    def __init__(self) -> None:
        rng = random.Random(0)
        self.embedding = nn.Embedding(27, 6, rng)
        self.body = nn.MLP(18, [44, 27], engine.tanh, rng=rng)

    def __call__(self, context: Any, target: Any) -> Any:
        inputs = [x for letter in context for x in self.embedding[letter]]
        return nn.cross_entropy(self.body(inputs), target)


def letter_rows(count: int) -> tuple[list[list[int]], list[int]]:
    letters = random.Random(0).choices(range(27), k=count + 3)
    return [letters[at : at + 3] for at in range(count)], letters[3:]


def letter_training(wrap: Callable[[Any], Any], steps: int, batch_size: int) -> Work:
    model = Letters()
    optimizer, data = nn.Adam(model.parameters()), letter_rows(5000)
    options: dict[str, Any] = {"clip": 1.0, "callback": lambda *_: False, "every": 100}
    return lambda: nn.fit(wrap(model), optimizer, data, steps, batch_size, **options)


def made_up_names(count: int, symbols: int = 0) -> list[str]:
    """Bundled names in pairs, or names over a large alphabet whose symbols are ever rarer."""
    rng, names = random.Random(0), bigram.read_names()
    if not symbols:
        return [rng.choice(names)[:4] + rng.choice(names)[-3:] for _ in range(count)]
    letters = [chr(0x4E00 + number) for number in range(symbols - 1)]
    weights = [1 / rank for rank in range(1, symbols)]
    return letters + ["".join(rng.choices(letters, weights, k=4)) for _ in range(count)]


def list_file(names: list[str], pattern: str = "{}\n", top: str = "") -> str:
    Path("list").write_text(top + "".join(map(pattern.format, names)), encoding="utf-8")
    return "list"


def model_file() -> str:
    bigram.CountsModel(bigram.read_names()).save("model")
    return "model"


def command(*arguments: object) -> Work:
    words = [sys.executable, "-m", "bigram", *map(str, arguments)]
    return partial(subprocess.check_output, words, env={"PYTHONPATH": str(ROOT)})


@feature("building a graph (ops)", 100_000)
def building(size: int) -> Work:
    return partial(recurrence, engine.Value(0.5), size)


@feature("`backward` (ops)", 100_000)
def backward(size: int) -> Work:
    return recurrence(engine.Value(0.5), size).backward


@feature("`grad` (ops)", 30_000)
def grad(size: int) -> Work:
    x = engine.Value(0.5)
    return partial(engine.grad, recurrence(x, size), [x])


@feature("`jacobian`: a Hessian (inputs; the entries grow 100×)", 23)
def hessian(size: int) -> Work:
    xs = engine.values([0.01 * number for number in range(size)])
    return lambda: engine.jacobian(engine.grad(engine.logsumexp(xs) * xs[0], xs), xs)


@feature("`jvp` (ops)", 43_000)
def forward_mode(size: int) -> Work:
    x = engine.Value(0.5)
    return partial(engine.jvp, recurrence(x, size), x, 1)


@feature("`backward_step` on every node (ops)", 43_000)
def by_hand(size: int) -> Work:
    graph = backprop.nodes(recurrence(engine.Value(0.5), size))
    graph[-1].grad = 1.0
    return lambda: [node.backward_step() for node in reversed(graph)]


@feature("`values`, `tanh`, `data_of` and `grad_of` on an array (numbers)", 37_000)
def arrays(size: int) -> Work:
    numbers = import_module("numpy").linspace(-1, 1, size).reshape(-1, 100)

    def work() -> object:
        leaves = engine.values(numbers)
        return engine.data_of(engine.tanh(leaves)), engine.grad_of(leaves)

    return work


@feature("pickling and loading every node of a graph (ops)", 13_000)
def pickling(size: int) -> Work:
    graph = backprop.nodes(recurrence(engine.Value(0.5), size))
    return lambda: pickle.loads(pickle.dumps(graph))


@feature("`fit`, 10 eager steps on moons (rows)", 100)
def fit(size: int) -> Work:
    model = nn.MLP(2, [16, 16, 1])
    optimizer = nn.Adam(model.parameters())
    return partial(nn.fit, lambda x, y: (1 - y * model(x)).relu(), optimizer, moons(size), 10)


@feature("`fit` with `clip`, `callback` and `Embedding`, 10 eager steps (batch)", 12)
def fit_letters(size: int) -> Work:
    return letter_training(lambda loss: loss, 10, batch_size=size)


@feature("the same with `jit` and batches of 24 (steps)", 7000)
def fit_letters_compiled(size: int) -> Work:
    return letter_training(engine.jit, size, batch_size=24)


@feature("`clip_grad_norm` (parameters)", 27_000)
def clipping(size: int) -> Work:
    model = network(size)
    model([0.3] * 8).backward()
    return lambda: nn.clip_grad_norm(model.parameters(), 0.01)


@feature("`state_dict` to JSON and back (parameters)", 27_000)
def state(size: int) -> Work:
    model = network(size)
    return lambda: model.load_state_dict(json.loads(json.dumps(model.state_dict())))


@feature("`diagnose`, shown in a notebook (rows)", 21)
def diagnosing(size: int) -> Work:
    model, show = Letters(), notebook_display()
    loss = engine.mean(map(model, *letter_rows(size)))
    return lambda: show(nn.diagnose(model, loss))


@feature("`diagnose(...).plot()`, saved (rows)", 21)
def diagnosis_plot(size: int) -> Work:
    model = Letters()
    loss = engine.mean(map(model, *letter_rows(size)))
    return lambda: nn.diagnose(model, loss).plot().savefig("plot.png")


@feature("`gradcheck` of another engine (ops)", 270)
def gradcheck_another(size: int) -> Work:
    return partial(engine.gradcheck, partial(relu_sum, ops=size), micrograd_value(0.5))


@feature("`gradcheck(MyValue)`, the report card (calls)", 1)
def report_card(size: int) -> Work:
    return lambda: [engine.gradcheck(type(micrograd_value(0.0))) for _ in range(size)]


@feature("`gradcheck` with `gradient=`, on an array (numbers)", 370)
def gradcheck_formula(size: int) -> Work:
    np = import_module("numpy")
    point = np.linspace(-1, 1, size)
    return partial(engine.gradcheck, lambda x: np.sin(x).sum(), point, gradient=np.cos)


@feature("`gradcheck` (parameters)", 5000)
def gradcheck(size: int) -> Work:
    model = network(size)
    return partial(engine.gradcheck, lambda: model([0.3] * 8) ** 2, wrt=model.parameters())


@feature("`draw` to SVG (ops)", 100_000)
def draw(size: int) -> Work:
    y = recurrence(engine.Value(0.5), size)
    y.backward()
    return lambda: engine.draw(y).save("picture.svg")


@feature("`draw` of another engine, to PNG (ops)", 3700)
def draw_another(size: int) -> Work:
    y = relu_sum(micrograd_value(0.5), size)
    return lambda: engine.draw(y).save("picture.png")


@feature("`draw(f, *point, blank=True)` to PDF (ops)", 3700)
def worksheet(size: int) -> Work:
    return lambda: engine.draw(lambda x: recurrence(x, size), 0.5, blank=True).save("sheet.pdf")


@feature("building a graph under `trace` (ops)", 43_000)
def tracing(size: int) -> Work:
    def work() -> object:
        with engine.trace():
            return recurrence(engine.Value(0.5), size)

    return work


@feature("`explain(f, *point, quiz=True)` (ops)", 3700)
def quiz(size: int) -> Work:
    return lambda: engine.explain(lambda x: recurrence(x, size), 0.5, quiz=True).save("page.html")


@feature("`explain` of another engine (ops)", 3700)
def explain_another(size: int) -> Work:
    y = relu_sum(micrograd_value(0.5), size)
    return lambda: engine.explain(y).save("page.html")


@feature("`explain` of NumPy code (weights)", 1300)
def explain_numpy(size: int) -> Work:
    rng = import_module("numpy").random.default_rng(0)
    weights, x = engine.values(rng.normal(size=(size // 13, 13))), rng.normal(size=13)
    hidden = engine.tanh(weights @ x)
    return lambda: engine.explain(hidden @ hidden).save("page.html")


@feature("`steps`, as text (ops)", 3000)
def steps(size: int) -> Work:
    y = recurrence(engine.Value(0.5), size)
    return lambda: list(map(str, engine.steps(y)))


@feature("`explain` of an MLP (parameters)", 5000)
def explain(size: int) -> Work:
    y = network(size)([0.3] * 8)
    return lambda: engine.explain(y).save("page.html")


@feature("`draw`, `steps` and `explain`, shown in a notebook (parameters)", 500)
def showing(size: int) -> Work:
    y, show = network(size)([0.3] * 8), notebook_display()
    return lambda: [show(view(y)) for view in (engine.draw, engine.steps, engine.explain)]


@feature("`jit`, first mean of an MLP (parameters)", 10_000)
def compiling(size: int) -> Work:
    return partial(lambda model: engine.jit(model).mean([[0.3] * 8] * 32), network(size))


@feature("`jit`, first mean of a chain (ops)", 5000)
def compiling_a_chain(size: int) -> Work:
    w = engine.Value(0.5)
    return lambda: engine.jit(lambda x: recurrence(w * x, size)).mean([1.0] * 32)


@feature("`jit` map of moons (rows)", 100_000)
def mapping(size: int) -> Work:
    compiled, points = engine.jit(nn.MLP(2, [16, 16, 1])), moons(size)[0]
    return partial(compiled.map, points)


@feature("`jit` mean and map of rows of different lengths (rows)", 17_000)
def ragged(size: int) -> Work:
    model, rng = Letters(), random.Random(0)
    rows = [[rng.randrange(27) for _ in range(rng.randrange(4, 10))] for _ in range(size)]
    loss = engine.jit(lambda row: sum(model(row[i - 3 : i], row[i]) for i in range(3, len(row))))
    return lambda: (loss.mean(rows), loss.map(rows))


@feature("`jit(f).bind`, and a loop of one's own (steps)", 130)
def own_loop(size: int) -> Work:
    model, columns = Letters(), letter_rows(5000)
    optimizer = nn.SGD(model.parameters(), 0.1)

    def work() -> None:
        loss = engine.jit(model).bind(*columns)
        for step in range(size):
            optimizer.zero_grad()
            loss(range(step, step + 24)).backward()
            optimizer.step()

    return work


@feature("`jit(f).stages` (parameters)", 2300)
def stages(size: int) -> Work:
    return partial(engine.jit(network(size)).stages, [[0.3] * 8] * 32)


@feature("`read_names` (names)", 300_000)
def reading(size: int) -> Work:
    return partial(bigram.read_names, list_file(made_up_names(size)))


@feature("`read_names` from a table (names)", 300_000)
def reading_a_table(size: int) -> Work:
    return partial(bigram.read_names, list_file(made_up_names(size), "{},F,5\n", "name,sex,n\n"))


@feature("`read_names` from JSON records (names)", 70_000)
def reading_json(size: int) -> Work:
    records = [{"name": name, "count": 5} for name in made_up_names(size)]
    return partial(bigram.read_names, list_file([json.dumps(records)]))


@feature("`bigram explain --pair` (symbols)", 37)
def explaining_a_pair(size: int) -> Work:
    bigram.NeuralModel(made_up_names(1000, size)).save("model")
    return command("explain", "model", "--pair", "\u4e00\u4e01", "-o", "page.html")


@feature("`bigram train` (names)", 300_000)
def training(size: int) -> Work:
    return command("train", list_file(made_up_names(size)))


@feature("`bigram train` (symbols; the weights grow 100×)", 50)
def training_a_large_alphabet(size: int) -> Work:
    return command("train", list_file(made_up_names(30_000, symbols=size)))


@feature("`bigram train --model counts` (symbols)", 500)
def counting_a_large_alphabet(size: int) -> Work:
    return command("train", list_file(made_up_names(30_000, size)), "--model", "counts")


@feature("`sample` (names)", 10_000)
def sampling(size: int) -> Work:
    return partial(bigram.load(model_file()).sample, size)


@feature("`bigram sample` (names)", 10_000)
def sampling_command(size: int) -> Work:
    return command("sample", model_file(), "-n", size)


@feature("`probability`, neural model (names)", 10_000)
def probability(size: int) -> Work:
    model, names = bigram.NeuralModel(bigram.read_names()), made_up_names(size)
    return lambda: list(map(model.probability, names))


@feature("`bigram score` (names)", 30_000)
def scoring(size: int) -> Work:
    return command("score", model_file(), list_file(made_up_names(size)))


@feature("`save` and `load`, neural model (weights)", 25_000)
def saving(size: int) -> Work:
    model = bigram.NeuralModel(made_up_names(1000, round(size**0.5)))
    return lambda: (model.save("model"), bigram.load("model"))


def measure(name: str, size: int) -> tuple[float, float]:
    """The time of the first call, and the peak megabytes of this process or its command."""
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        time = seconds(FEATURES[name][0](size))
    users = resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN
    return time, max(resource.getrusage(user).ru_maxrss for user in users) / 1024


def import_times() -> None:
    print_header("new process", "time")
    for code in "pass", "import engine", "import nn", "import bigram":
        run = partial(subprocess.check_call, [sys.executable, "-c", code])
        print_row(f"`{code}`", duration(seconds(run, runs=9)))
    print_row("`bigram`, the demo", duration(seconds(command(), runs=9)))


def notebook_times() -> None:
    print_header("notebook, with a new kernel", "time")
    for path in sorted(ROOT.glob("notebooks/*.ipynb")):
        words = [sys.executable, "-m", "jupyter", "execute", path]
        environment = os.environ | {"PYTHONPATH": str(ROOT)}
        run = partial(subprocess.run, words, env=environment, check=True, capture_output=True)
        print_row(path.stem, duration(seconds(run, runs=3)))


def main(word: str = "") -> None:
    print_header("feature (what grows)", "size", "time", "peak MB", "10× size: time", "peak MB")
    for name, (_, usual) in FEATURES.items():
        if word in name:
            cells = []
            for size in usual, 10 * usual:
                runs = [in_process("features", "measure", name, size) for _ in range(3)]
                time, megabytes = map(statistics.median, zip(*runs))
                cells += duration(time), f"{megabytes:.0f}"
            print_row(name, f"{usual:,}", *cells)
    if not word:
        for table in import_times, notebook_times:
            print()
            table()


if __name__ == "__main__":
    main(*sys.argv[1:])
