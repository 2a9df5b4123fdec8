"""Random graphs for property tests. A recipe runs on Values, on stand-ins, or in mpmath."""

from hypothesis import strategies as st

from engine.ops import OPS
from tests.table import REFERENCE

# Each step stays inside its op's domain, and none lets the numbers grow fast.
SMOOTH = {
    "add": lambda op, x, y: op("+")(x, y),
    "sub": lambda op, x, y: op("-")(x, y),
    "mul": lambda op, x, y: op("*")(x, op("sin")(y)),
    "div": lambda op, x, y: op("/")(x, 1.5 + y * y),
    "pow": lambda op, x, y: op("**")(1.25 + x * x, op("tanh")(y)),
    "square": lambda op, x, y: op("cos")(x) ** 2 - y,
    "neg": lambda op, x, y: op("neg")(x),
    "exp": lambda op, x, y: op("exp")(op("cos")(x)),
    "log": lambda op, x, y: op("log")(0.5 + x * x),
    "sqrt": lambda op, x, y: op("sqrt")(0.5 + x * x),
    "tanh": lambda op, x, y: op("tanh")(x),
    "sigmoid": lambda op, x, y: op("sigmoid")(x),
    "sum": lambda op, x, y: op("sum")(x, y, 0.5, x),
    "mean": lambda op, x, y: op("mean")(x, y, y),
    "dot": lambda op, x, y: op("dot")(x, 0.25, op("cos")(y), x),
    "logsumexp": lambda op, x, y: op("logsumexp")(x, y, 0.3),
}
# The odd constants keep these off their kinks.
GATES = {
    "abs": lambda op, x, y: op("abs")(x - 0.1234),
    "relu": lambda op, x, y: op("relu")(x - 0.1234),
    "maximum": lambda op, x, y: op("maximum")(x, y + 0.1234),
    "minimum": lambda op, x, y: op("minimum")(x, y + 0.1234, 1.4321),
    "where": lambda op, x, y: op("where")(x > 0.1234, y, 2 * x),
}
STEPS = SMOOTH | GATES

numbers = st.integers(-200, 200).map(lambda n: n / 67)
recipes = st.lists(
    st.tuples(st.sampled_from(list(STEPS)), st.integers(0, 99), st.integers(0, 99)),
    min_size=1,
    max_size=15,
)


def in_mpmath(name):
    return REFERENCE[name][0]


def build(recipe, inputs, op=OPS.get):
    """Follow the recipe, and add up its last few results."""
    pool = list(inputs)
    for step, first, second in recipe:
        pool.append(STEPS[step](op, pool[-1 - first % len(pool)], pool[second % len(pool)]))
    return op("sum")(*pool[-3:])
