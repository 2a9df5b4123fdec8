"""A small engine such as a learner writes, and copies of it with the classic slips."""

import math


class Number:
    def __init__(self, data, sources=()):
        self.data, self.grad, self.sources = data, 0, sources  # pairs of a Number and a slope

    def lift(self, other):
        return other if isinstance(other, Number) else type(self)(other)

    def __add__(self, other):
        other = self.lift(other)
        return type(self)(self.data + other.data, [(self, 1), (other, 1)])

    def __mul__(self, other):
        other = self.lift(other)
        return type(self)(self.data * other.data, [(self, other.data), (other, self.data)])

    def tanh(self):
        grown = math.exp(2 * self.data)  # this formula loses digits near 0
        out = (grown - 1) / (grown + 1)
        return type(self)(out, [(self, self.tanh_slope(out))])

    def tanh_slope(self, out):
        return 1 - out * out

    def receive(self, share):
        self.grad += share

    def order(self):
        finished = []

        def visit(node):
            if node not in finished:
                for source, _ in node.sources:
                    visit(source)
                finished.append(node)

        visit(self)
        return reversed(finished)

    def backward(self):
        self.grad = 1
        for node in self.order():
            for source, slope in node.sources:
                source.receive(slope * node.grad)


class Overwrites(Number):
    def receive(self, share):
        self.grad = share


class Unordered(Number):
    def order(self):
        met = [self]
        for node in met:
            met += [source for source in dict(node.sources) if source not in met]
        return met


class WrongTanh(Number):
    def tanh_slope(self, out):
        return 1 - out
