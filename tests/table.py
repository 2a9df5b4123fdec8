"""For each op in the table: what it means in mpmath, and points where it is smooth."""

import mpmath as mp

WIDE = [(-30.0,), (-3.5,), (-0.7,), (1e-5,), (0.4,), (2.9,), (18.0,)]
POSITIVE = [(1e-9,), (0.3,), (1.0,), (7.5,), (1e12,)]
PAIRS = [(2.0, 3.0), (-1.5, 0.25), (1e-3, -40.0), (1e8, 3e7)]
MANY = [(0.5, -2.0), (1.5, -0.25, 3.0, 0.75), (-4.0, 2.5, 0.1, -0.6, 1.9, 1.2)]

REFERENCE = {
    "+": (lambda x, y: x + y, PAIRS),
    "-": (lambda x, y: x - y, PAIRS),
    "*": (lambda x, y: x * y, PAIRS),
    "/": (lambda x, y: x / y, PAIRS),
    "**": (lambda x, y: x**y, [(3.0, 2.0), (0.5, -1.5), (7.0, 0.0), (1e-3, 0.5)]),
    "neg": (lambda x: -x, WIDE),
    "abs": (abs, WIDE),
    "exp": (mp.exp, WIDE),
    "log": (mp.log, POSITIVE),
    "sqrt": (mp.sqrt, POSITIVE),
    "sin": (mp.sin, WIDE),
    "cos": (mp.cos, WIDE),
    "tan": (mp.tan, WIDE),
    "atan": (mp.atan, WIDE),
    "log1p": (mp.log1p, [(-0.9,), (-1e-12,), *POSITIVE]),
    "erf": (mp.erf, WIDE[1:-1]),
    "tanh": (mp.tanh, WIDE),
    "sigmoid": (lambda x: 1 / (1 + mp.exp(-x)), WIDE),
    "relu": (lambda x: max(x, 0), WIDE),
    "sum": (lambda *xs: mp.fsum(xs), MANY),
    "mean": (lambda *xs: mp.fsum(xs) / len(xs), MANY),
    "dot": (lambda *xs: mp.fdot(xs[: len(xs) // 2], xs[len(xs) // 2 :]), MANY),
    "affine": (
        lambda *xs: mp.fdot(xs[: len(xs) // 2], xs[len(xs) // 2 : -1]) + xs[-1],
        [(*point, 0.3) for point in MANY[:2]],
    ),
    "logsumexp": (lambda *xs: mp.log(mp.fsum(map(mp.exp, xs))), [*MANY, (700.0, 703.0)]),
    "maximum": (max, MANY),
    "minimum": (min, MANY),
    "where": (lambda condition, x, y: x if condition else y, [(1.0, 2.0, 3.0)]),
}

# detach has slope 0 on purpose, so it has no reference.
CASES = [(name, point) for name, (_, points) in REFERENCE.items() for point in points]
