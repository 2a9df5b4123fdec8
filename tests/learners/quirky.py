"""Right engines with the quirks that real ones have. Each is a source text, for tests to spoil."""

import itertools
import linecache
from types import SimpleNamespace

SOURCES = {}

# Few ops, no number on the left, exponents that must be numbers, and - and / built from the rest.
SOURCES["lecture"] = """
import math

class Value:
    def __init__(self, data, _children=(), _op='', label=''):
        self.data = data
        self.grad = 0.0
        self._prev = set(_children)
        self._op = _op
        self.label = label
        self._backward = lambda: None

    def __add__(self, other):
        if type(other) != Value:
            other = Value(other)
        total = Value(self.data + other.data, (self, other), '+')
        def step():
            self.grad += total.grad
            other.grad += total.grad
        total._backward = step
        return total

    def __mul__(self, other):
        if type(other) != Value:
            other = Value(other)
        product = Value(self.data * other.data, (self, other), '*')
        def step():
            print('passing back through *')
            self.grad += other.data * product.grad
            other.grad += self.data * product.grad
        product._backward = step
        return product

    def __pow__(self, k):
        assert type(k) in (int, float)
        power = Value(self.data ** k, (self,), f'**{k}')
        def step():
            self.grad += k * self.data ** (k - 1) * power.grad
        power._backward = step
        return power

    def __neg__(self):
        return self * -1

    def __sub__(self, other):
        return self + (-other)

    def __truediv__(self, other):
        return self * other ** -1

    def tanh(self):
        e = math.exp(2 * self.data)
        squashed = Value((e - 1) / (e + 1), (self,), 'tanh')
        def step():
            self.grad += (1 - squashed.data ** 2) * squashed.grad
        squashed._backward = step
        return squashed

    def draw(self):
        raise SystemExit('a checker must not call this')

    def backward(self):
        done, listed = set(), []
        def walk(v):
            if v not in done:
                done.add(v)
                for child in v._prev:
                    walk(child)
                listed.append(v)
        walk(self)
        self.grad = 1.0
        for v in listed[::-1]:
            v._backward()
"""

# NumPy arrays with no axis, gradients that start as None, and a label that must be given.
SOURCES["numpy"] = """
import numpy as np

class Value:
    def __init__(self, value, name, links=()):
        self.value = np.asarray(value, dtype=float)
        self.name, self.links, self.grad = name, links, None

    def __add__(self, other):
        other = other if isinstance(other, Value) else Value(other, 'const')
        return Value(self.value + other.value, 'add', [(self, 1.0), (other, 1.0)])

    def __mul__(self, other):
        other = other if isinstance(other, Value) else Value(other, 'const')
        return Value(self.value * other.value, 'mul', [(self, other.value), (other, self.value)])

    __radd__, __rmul__ = __add__, __mul__

    def tanh(self):
        return Value(np.tanh(self.value), 'tanh', [(self, np.cosh(self.value) ** -2)])

    def ln(self):
        return Value(np.log(self.value.clip(1e-12)), 'ln', [(self, 1 / self.value)])

    def arcsinh(self):
        return Value(np.arcsinh(self.value), 'arcsinh', [(self, (1 + self.value ** 2) ** -0.5)])

    def backward(self):
        if self.grad is None:
            self.grad = np.ones_like(self.value)
        users, stack = {}, [self]
        while stack:
            for source, _ in stack.pop().links:
                users[source] = users.get(source, 0) + 1
                if users[source] == 1:
                    stack.append(source)
        ready = [self]
        while ready:
            node = ready.pop()
            for source, slope in node.links:
                if source.grad is None:
                    source.grad = np.zeros_like(source.value)
                source.grad += slope * node.grad
                users[source] -= 1
                if not users[source]:
                    ready.append(source)
"""

# Ops and the sweep are free functions, and the sweep adds up in a dict before it stores anything.
SOURCES["functions"] = """
import itertools
import math

counter = itertools.count()

class Value:
    def __init__(self, val, deps=()):
        self.val, self.deps, self.adjoint, self.age = val, deps, 0.0, next(counter)

    def __add__(self, other):
        return add(self, wrap(other))

    def __mul__(self, other):
        return mul(self, wrap(other))

    def tanh(self):
        return tanh(self)

def wrap(x):
    return x if isinstance(x, Value) else Value(x)

def make(number, operand, slope):
    return Value(number, ((operand, slope),))

def add(a, b):
    return Value(a.val + b.val, ((a, 1), (b, 1)))

def mul(a, b):
    return Value(a.val * b.val, ((a, b.val), (b, a.val)))

def tanh(a):
    return make(math.tanh(a.val), a, 1 - math.tanh(a.val) ** 2)

def bump(a):
    height = math.exp(-a.val ** 2)
    return make(height, a, -2 * a.val * height)

def frozen(a):
    return Value(a.val)

def sigmoid(x):
    return 1 / (1 + math.exp(-x))

def backprop(result):
    totals, waiting = {result: 1.0}, {result}
    while waiting:
        node = max(waiting, key=lambda v: v.age)
        waiting.remove(node)
        for dep, slope in node.deps:
            totals[dep] = totals.get(dep, 0.0) + slope * totals[node]
            waiting.add(dep)
    for node, total in totals.items():
        node.adjoint = total
"""

# Methods made by a decorator and by a factory, requires_grad, and a sweep that wants its seed.
SOURCES["decorated"] = """
import math

def lifting(method):
    def wrapper(self, *others):
        return method(self, *[x if isinstance(x, Value) else Value(x) for x in others])
    return wrapper

def elementwise(function, slope):
    def method(self):
        return self.chain(function(self.data), [(self, slope(self.data))])
    return method

class Value:
    def __init__(self, data, requires_grad=False):
        self.data, self.grad, self.requires_grad, self.inputs = data, 0, requires_grad, []

    def chain(self, data, inputs):
        out = Value(data, any(v.requires_grad for v, _ in inputs))
        out.inputs = inputs
        return out

    @lifting
    def __add__(self, other):
        return self.chain(self.data + other.data, [(self, 1), (other, 1)])

    @lifting
    def __mul__(self, other):
        return self.chain(self.data * other.data, [(self, other.data), (other, self.data)])

    exp = elementwise(math.exp, math.exp)
    tanh = elementwise(math.tanh, lambda x: 1 - math.tanh(x) ** 2)

    def leaky_relu(self, leak=0.1):
        slope = 1 if self.data > 0 else leak
        return self.chain(self.data * slope, [(self, slope)])

    def detach(self):
        return Value(self.data)

    def backward(self, incoming):
        if self.requires_grad:
            self.grad += incoming
            for v, slope in self.inputs:
                v.backward(slope * incoming)
"""

# A subclass of Value for each op, with operands in `left` and `right`, and == on numbers.
SOURCES["subclasses"] = """
import math

class Value:
    def __init__(self, value):
        self.value, self.gradient = value, 0.0
        self.left = self.right = None

    def __eq__(self, other):
        return self.value == getattr(other, 'value', other)

    def __add__(self, other):
        return Sum(self, other)

    def __mul__(self, other):
        return Product(self, other)

    def tanh(self):
        return Tanh(self)

    def push(self):
        pass

    def nodes(self, found):
        if id(self) not in found:
            for part in (self.left, self.right):
                if part is not None:
                    part.nodes(found)
            found[id(self)] = self
        return found

    def backward(self):
        self.gradient = 1
        for node in reversed(self.nodes({}).values()):
            node.push()

class Sum(Value):
    def __init__(self, left, right):
        super().__init__(left.value + right.value)
        self.left, self.right = left, right

    def push(self):
        self.left.gradient += self.gradient
        self.right.gradient += self.gradient

class Product(Value):
    def __init__(self, left, right):
        super().__init__(left.value * right.value)
        self.left, self.right = left, right

    def push(self):
        self.left.gradient += self.right.value * self.gradient
        self.right.gradient += self.left.value * self.gradient

class Tanh(Value):
    def __init__(self, left):
        super().__init__(math.tanh(left.value))
        self.left = left

    def push(self):
        self.left.gradient += (1 - self.value ** 2) * self.gradient
"""

# One tape of closures for all Values, so that a node does not know its operands.
SOURCES["tape"] = """
import math

TAPE = []

class Value:
    def __init__(self, data):
        self.data, self.grad = data, 0.0

    def __add__(self, other):
        return record(self.data + other.data, (self, 1.0), (other, 1.0))

    def __mul__(self, other):
        return record(self.data * other.data, (self, other.data), (other, self.data))

    def tanh(self):
        return record(math.tanh(self.data), (self, 1 / math.cosh(self.data) ** 2))

    def backward(self):
        self.grad = 1.0
        while TAPE:
            TAPE.pop()()

def record(data, *edges):
    out = Value(data)
    def entry():
        for operand, slope in edges:
            operand.grad += slope * out.grad
    TAPE.append(entry)
    return out
"""

_serials = itertools.count()


def load(name, *edits):
    """Run an engine's source after each edit, a pair of old and new text. Give its names."""
    source, file = SOURCES[name], f"{name}_{next(_serials)}.py"
    for old, new in edits:
        assert old in source, old
        source = source.replace(old, new)
    linecache.cache[file] = (0, None, source.splitlines(keepends=True), file)
    names = {"__name__": file.removesuffix(".py")}
    exec(compile(source, file, "exec"), names)
    options = {"numpy": {"name": ""}, "decorated": {"requires_grad": True}}.get(name, {})
    return SimpleNamespace(**names, leaf=lambda number: names["Value"](number, **options))
