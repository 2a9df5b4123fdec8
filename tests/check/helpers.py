import pytest

from engine import GradientError, Op, gradcheck
from engine.ops import OPS


def failure(f, *point, **options):
    with pytest.raises(GradientError) as caught:
        gradcheck(f, *point, **options)
    return caught.value


def unary(name, value, slope):
    return Op(name, value, lambda out, x: (slope(x),))


def scaled(name, factor):
    """An op of the table whose partials are all off by a factor."""
    op = OPS[name]
    return Op(name, op.value, lambda *args: [x and x * factor for x in op.partials(*args)])


def named(error):
    """The op and the slip of each fault."""
    return [(fault.op, fault.slip) for fault in error.faults]
