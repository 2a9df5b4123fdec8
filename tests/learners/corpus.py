"""Engines such as learners write, in six styles, each right or with slips planted in it.

    Value = build("closures").Value                               # a right engine
    Value = build("closures", Slip("tanh", "no upstream")).Value  # one slip in one op
    Value = build("slopes", Slip(None, "order", "not reversed")).Value   # one in the sweep

`slips(style)` lists every slip that a style has room for. An engine is written out as source text
and then run, so it has a file name and line numbers: `print(build("classes").source)`.
"""

import itertools
import linecache
import random
import sys
from dataclasses import dataclass
from textwrap import dedent, indent
from types import ModuleType

MARK = "  # slip"


@dataclass(frozen=True)
class Slip:
    """`op` and `kind` are what gradcheck should report as `.op` and `.slip`."""

    op: str | None
    kind: str
    variant: int | str = 0  # for an op, which operand; for the sweep's order, how it is wrong


@dataclass(frozen=True)
class Formula:
    """An op's value and slopes, in terms of the operands' numbers {x} and {y} and result {out}."""

    method: str
    value: str
    slopes: tuple[str, ...]
    wrong: tuple[str, ...]
    extra: str = ""  # a plain number that the method takes, such as an exponent


FORMULAS = {
    "+": Formula("__add__", "{x} + {y}", ("1.0", "1.0"), ("{y}", "-1.0")),
    "-": Formula("__sub__", "{x} - {y}", ("1.0", "-1.0"), ("0.5", "1.0")),
    "*": Formula("__mul__", "{x} * {y}", ("{y}", "{x}"), ("{x}", "{y}")),
    "/": Formula(
        "__truediv__", "{x} / {y}", ("1 / {y}", "-{x} / {y} ** 2"), ("{y}", "{x} / {y} ** 2")
    ),
    "**": Formula("__pow__", "{x} ** n", ("n * {x} ** (n - 1)",), ("n * {x} ** n",), "n"),
    "exp": Formula("exp", "math.exp({x})", ("{out}",), ("{x}",)),
    "log": Formula("log", "math.log({x})", ("1 / {x}",), ("1 / ({x} + 1)",)),
    "sin": Formula("sin", "math.sin({x})", ("math.cos({x})",), ("-math.cos({x})",)),
    "tanh": Formula("tanh", "math.tanh({x})", ("(1 - {out} ** 2)",), ("(1 - {x} ** 2)",)),
    "relu": Formula("relu", "max({x}, 0.0)", ("({x} > 0)",), ("({out} >= 0)",)),
    "sigmoid": Formula(
        "sigmoid", "1 / (1 + math.exp(-{x}))", ("{out} * (1 - {out})",), ("{out} * (1 + {out})",)
    ),
}

# The methods that every style builds from its other ops.
DERIVED = """
    def __neg__(self):
        return self * -1

    def __radd__(self, other):
        return self + other

    def __rmul__(self, other):
        return self * other

    def __rsub__(self, other):
        return Value(other) - self

    def __rtruediv__(self, other):
        return Value(other) / self
"""

# Ways to list the nodes for the sweep. Only the first is right.
POSTORDER = """
        order, seen = [], set()
        def visit(node):
            if node not in seen:
                seen.add(node)
                for operand in node.{operands}:
                    visit(operand)
                order.append(node)
        visit({root})
"""
ORDERS = {
    None: POSTORDER + "        order.reverse()\n",
    "not reversed": POSTORDER,
    "depth first": """
        order = []
        def visit(node):
            if node not in order:
                order.append(node)
                for operand in node.{operands}:
                    visit(operand)
        visit({root})
    """,
    "breadth first": """
        order = [{root}]
        for node in order:
            for operand in node.{operands}:
                if operand not in order:
                    order.append(operand)
    """,
    "visits twice": """
        order = []
        def visit(node):
            for operand in node.{operands}:
                visit(operand)
            order.append(node)
        visit({root})
        order.reverse()
    """,
}


class Style:
    """Writes the source of one engine. A subclass has a `source()` in its own manner."""

    number, gradient, sweep = "data", "grad", "backward"
    op_slips = ("rule", "overwrites", "no upstream")  # the rest can only be made in the sweep
    orders = tuple(filter(None, ORDERS))

    def __init__(self, planted):
        self.planted = planted

    def has(self, op, kind, variant=0):
        return Slip(op, kind, variant) in self.planted

    def mark(self, op, side=None):
        """A comment for the line that holds a slip of this op, or of this operand of it."""
        slips = [slip for slip in self.planted if slip.op == op and slip.kind != "order"]
        slips = [slip for slip in slips if slip.kind != "no seed" and side in (None, slip.variant)]
        return MARK if slips else ""

    def slope(self, op, side, **numbers):
        formula = FORMULAS[op]
        texts = formula.wrong if self.has(op, "rule", side) else formula.slopes
        return texts[side].format(**numbers)

    def times(self, op, side, upstream):
        return "" if self.has(op, "no upstream", side) else f" * {upstream}"

    def plus(self, op, side=0):
        return "=" if self.has(op, "overwrites", side) else "+="

    def ops(self):
        """For each op: its name, its operands, the head of its method, and its value."""
        for op, formula in FORMULAS.items():
            operands = ["self", "other"][: len(formula.slopes)]
            parameters = ", ".join(filter(None, [*operands, formula.extra]))
            head = f"\n    def {formula.method}({parameters}):\n"
            if len(operands) == 2:
                head += "        other = other if isinstance(other, Value) else Value(other)\n"
            yield op, operands, head, formula.value.format(**self.numbers())

    def numbers(self, out="result"):
        return {"x": f"self.{self.number}", "y": f"other.{self.number}", "out": out}

    def start_of_sweep(self, root, operands, depth):
        """The lines that put the nodes in `order` and give the result its gradient of 1."""
        how = next((slip.variant for slip in self.planted if slip.kind == "order"), None)
        text = dedent(ORDERS[how]).lstrip("\n").format(root=root, operands=operands)
        if not self.has(None, "no seed"):
            text += f"{root}.{self.gradient} = 1.0\n"
        return indent(text, " " * depth)


class Closures(Style):
    """Each result keeps a function that passes its gradient on, and its operands in a set."""

    def source(self):
        text = (
            "class Value:\n"
            "    def __init__(self, data, operands=(), op='', label=''):\n"
            "        self.data, self.grad, self.label = data, 0.0, label\n"
            "        self._prev, self._op = set(operands), op\n"
            "        self._backward = lambda: None\n"
        )
        for op, operands, head, value in self.ops():
            name = "f'**{n}'" if op == "**" else repr(op)
            text += f"{head}        out = Value({value}, [{', '.join(operands)}], {name})\n"
            text += "        def pass_back():\n"
            for side, operand in enumerate(operands):
                share = self.slope(op, side, **self.numbers("out.data"))
                share += self.times(op, side, "out.grad") + self.mark(op, side)
                text += f"            {operand}.grad {self.plus(op, side)} {share}\n"
            text += "        out._backward = pass_back\n        return out\n"
        text += DERIVED + "\n    def backward(self):\n" + self.start_of_sweep("self", "_prev", 8)
        return text + "        for node in order:\n            node._backward()\n"


class Slopes(Style):
    """Each result stores its local slopes as numbers, and has no name for its op."""

    op_slips = ("rule",)

    def source(self):
        text = (
            "class Value:\n"
            "    __slots__ = ('data', 'grad', '_children', '_slopes')\n\n"
            "    def __init__(self, data, children=(), slopes=()):\n"
            "        self.data, self.grad = data, 0\n"
            "        self._children, self._slopes = children, slopes\n"
        )
        for op, operands, head, value in self.ops():
            slopes = [self.slope(op, side, **self.numbers()) for side in range(len(operands))]
            text += f"{head}        result = {value}\n        return Value(result, "
            text += f"({', '.join(operands)},), ({', '.join(slopes)},)){self.mark(op)}\n"
        share = "slope" + self.times(None, 0, "node.grad") + self.mark(None)
        return (
            f"{text}{DERIVED}\n    def backward(self):\n"
            f"{self.start_of_sweep('self', '_children', 8)}"
            "        for node in order:\n"
            "            for child, slope in zip(node._children, node._slopes):\n"
            f"                child.grad {self.plus(None)} {share}\n"
        )


class Classes(Style):
    """One class for each op, with a forward and a backward method."""

    op_slips = ("rule", "no upstream")

    def source(self):
        classes, methods = "", ""
        for op, operands, head, _ in self.ops():
            formula, numbers = FORMULAS[op], {"x": "x", "y": "y", "out": "out"}
            name = formula.method.strip("_").replace("true", "").title()
            parameters = ", ".join("xy"[: len(operands)])
            shares = [
                self.slope(op, side, **numbers) + self.times(op, side, "upstream")
                for side in range(len(operands))
            ]
            setting = "        n = self.setting\n" if formula.extra else ""
            classes += (
                f"class {name}(Function):\n"
                f"    def forward(self, {parameters}):\n{setting}"
                f"        return {formula.value.format(**numbers)}\n\n"
                f"    def backward(self, upstream, out, {parameters}):\n{setting}"
                f"        return [{', '.join(shares)}]{self.mark(op)}\n\n\n"
            )
            methods += (
                f"{head}        return {name}({formula.extra}).apply({', '.join(operands)})\n"
            )
        return (
            "class Function:\n"
            "    def __init__(self, setting=None):\n"
            "        self.setting = setting\n\n"
            "    def apply(self, *inputs):\n"
            "        return Value(self.forward(*[v.data for v in inputs]), self, inputs)\n\n\n"
            f"{classes}class Value:\n"
            "    def __init__(self, data, grad_fn=None, inputs=()):\n"
            "        self.data, self.grad = data, 0.0\n"
            "        self.grad_fn, self.inputs = grad_fn, inputs\n"
            f"{methods}{DERIVED}\n    def backward(self):\n"
            f"{self.start_of_sweep('self', 'inputs', 8)}"
            "        for node in order:\n"
            "            if node.grad_fn is not None:\n"
            "                numbers = [v.data for v in node.inputs]\n"
            "                shares = node.grad_fn.backward(node.grad, node.data, *numbers)\n"
            "                for v, share in zip(node.inputs, shares):\n"
            f"                    v.grad {self.plus(None)} share{self.mark(None)}\n"
        )


class Recursive(Style):
    """No list of nodes: `backprop` calls itself along every path."""

    number, sweep = "v", "backprop"
    op_slips = ("rule", "no upstream")
    orders = ("passes the total",)

    def source(self):
        text = (
            "class Value:\n"
            "    def __init__(self, v, parents=()):\n"
            "        self.v, self.grad, self.parents = v, 0.0, parents\n"
        )
        for op, operands, head, value in self.ops():
            text += f"{head}        result = {value}\n        return Value(result, [\n"
            for side, operand in enumerate(operands):
                share = self.slope(op, side, **self.numbers()) + self.times(op, side, "g")
                text += f"            ({operand}, lambda g: {share}),{self.mark(op, side)}\n"
            text += "        ])\n"
        passed = "self.grad" if self.has(None, "order", "passes the total") else "g"
        return (
            f"{text}{DERIVED}\n"
            f"    def backprop(self, g={0.0 if self.has(None, 'no seed') else 1.0}):\n"
            f"        self.grad {self.plus(None)} g{self.mark(None)}\n"
            "        for parent, share in self.parents:\n"
            f"            parent.backprop(share({passed}))\n"
        )


class Renamed(Style):
    """Other attribute names, and a free function that looks up each node's op by its name."""

    number, gradient, sweep = "value", "gradient", None

    def source(self):
        text = (
            "class Value:\n"
            "    def __init__(self, value, args=(), operation=None, n=None):\n"
            "        self.value, self.gradient = value, 0.0\n"
            "        self.args, self.operation, self.n = list(args), operation, n\n"
        )
        cases, numbers = "", {"x": "a.value", "y": "b.value", "out": "node.value"}
        for op, operands, head, value in self.ops():
            name, extra = FORMULAS[op].method.strip("_").replace("true", ""), FORMULAS[op].extra
            arguments = [value, f"[{', '.join(operands)}]", repr(name), extra]
            text += f"{head}        return Value({', '.join(filter(None, arguments))})\n"
            cases += f"        {'elif' if cases else 'if'} node.operation == {name!r}:\n"
            cases += f"            [{', '.join('ab'[: len(operands)])}] = node.args\n"
            cases += "            n = node.n\n" if extra else ""
            for side, operand in enumerate("ab"[: len(operands)]):
                share = self.slope(op, side, **numbers) + self.times(op, side, "node.gradient")
                share += self.mark(op, side)
                cases += f"            {operand}.gradient {self.plus(op, side)} {share}\n"
        start = self.start_of_sweep("result", "args", 4)
        return f"{text}{DERIVED}\n\ndef backward(result):\n{start}    for node in order:\n{cases}"


class Clearing(Closures):
    """Closures again, under a sweep that first sets every gradient of the graph to 0."""

    def start_of_sweep(self, root, operands, depth):
        lines = super().start_of_sweep(root, operands, depth).splitlines(keepends=True)
        place = len(lines) - (not self.has(None, "no seed"))
        lines.insert(place, "        for node in order:\n            node.grad = 0.0\n")
        return "".join(lines)


STYLES = {
    "closures": Closures,
    "slopes": Slopes,
    "classes": Classes,
    "recursive": Recursive,
    "renamed": Renamed,
    "clearing": Clearing,
}
_serials = itertools.count()


class Engine:
    """A built engine: its class `Value`, its `source`, and one way to use every style."""

    def __init__(self, style, planted):
        self.style, self.planted = STYLES[style](planted), planted
        self.source = "import math\n\n\n" + self.style.source()
        module = ModuleType(f"{style}_{next(_serials)}")
        self.file = module.__file__ = f"{module.__name__}.py"
        lines = self.source.splitlines(keepends=True)
        self.slip_lines = [number for number, line in enumerate(lines, 1) if MARK in line]
        self.source = self.source.replace(MARK, "")
        linecache.cache[self.file] = (0, None, self.source.splitlines(keepends=True), self.file)
        sys.modules[module.__name__] = module
        exec(compile(self.source, self.file, "exec"), vars(module))
        self.module, self.Value = module, module.Value

    def backward(self, result):
        sweep = getattr(self.Value, self.style.sweep) if self.style.sweep else self.module.backward
        sweep(result)

    def data(self, value):
        return getattr(value, self.style.number)

    def grad(self, value):
        return getattr(value, self.style.gradient)


def build(style, *planted):
    return Engine(style, planted)


def slips(style):
    """Every slip that this style has room for: in each operand of each op, and in the sweep."""
    manner = STYLES[style]
    found = [
        Slip(op, kind, side)
        for op, formula in FORMULAS.items()
        for kind in manner.op_slips
        for side in range(len(formula.slopes))
    ]
    found += [Slip(None, k) for k in ("overwrites", "no upstream") if k not in manner.op_slips]
    return [*found, Slip(None, "no seed"), *(Slip(None, "order", how) for how in manner.orders)]


# One use of each op that stays inside its domain, and the ops that this takes.
USES = {
    "+": (lambda x, y: x + y, {"+"}),
    "-": (lambda x, y: x - y, {"-"}),
    "*": (lambda x, y: x * y, {"*"}),
    "/": (lambda x, y: x / (h := y.sin().exp()) + h, {"/", "sin", "exp", "+"}),
    "**": (lambda x, y: (h := x.sin()) ** 3 - h, {"**", "sin", "-"}),
    "exp": (lambda x, y: (h := x.tanh()).exp() * h, {"exp", "tanh", "*"}),
    "log": (lambda x, y: (h := x.sin().exp()).log() * h, {"log", "sin", "exp", "*"}),
    "sin": (lambda x, y: x.sin(), {"sin"}),
    "tanh": (lambda x, y: x.tanh(), {"tanh"}),
    "relu": (lambda x, y: x.relu() + y, {"relu", "+"}),
    "sigmoid": (lambda x, y: x.sigmoid(), {"sigmoid"}),
}


def program(seed, using=None, without=None):
    """A random function of two Values, and a point for it. It may be made to use or avoid an op."""
    rng = random.Random(f"program {seed}")
    allowed = [op for op, (_, ops) in USES.items() if without not in ops]
    names = rng.choices(allowed, k=rng.randint(1, 5))
    if using is not None:
        names.insert(rng.randint(0, len(names)), using)
    recipe = [(USES[name][0], rng.randrange(99)) for name in names]

    def f(a, b):
        made = [b, a]
        for use, choice in recipe:
            made.append(use(made[-1], made[choice % len(made)]))
        return made[-1]

    return f, (rng.uniform(-1.5, 1.5), rng.uniform(-1.5, 1.5))
