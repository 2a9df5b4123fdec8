"""Answers that a learner might give, each as an edit of the published solution.

Each row has the text to replace, what replaces it, and some words that the verdict must contain.
"""

RIGHT = "Right!"
CUBE = "((2 + nudge) ** 3 - 2**3) / nudge"
STEP = "a.data - 0.1 * a.grad, b.data - 0.1 * b.grad"
ZEROING = "v.grad = 0\n        loss.backward()"
CENTRAL = "(f(x + nudge) - f(x - nudge)) / (2 * nudge)"
SIGMOID = "(math.exp(x) / (1 + math.exp(x)),)"
SEED_AND_LOOP = """result.grad = 1.0
    for node in reversed(in_order(result)):
        node.pass_back()"""
EVERY_PATH = """result.grad = result.grad or 1.0
    result.pass_back()
    for operand in result.operands:
        backward(operand)"""
LAST_IN_FIRST_OUT = """result.grad, stack, seen = 1.0, [result], set()
    while stack:
        if (node := stack.pop()) not in seen:
            seen.add(node)
            node.pass_back()
            stack += node.operands"""
CLEARS_INNER_NODES = """node.pass_back()
        if node.operands and node is not result: node.grad = 7"""
LAST = 'max(symbols, key=lambda symbol: P[symbol]["."])'
GRADIENT = "probability - 1 if came_next else probability"
HEALTHY = "return nn.MLP(2, [8, 8, 8, 1], activation=engine.relu)"
ALL_ZERO = """network = nn.MLP(2, [8, 8, 8, 1])
    for p in network.parameters(): p.data = 0.0
    return network"""
TEMPERED = "nn.softmax([logit / temperature for logit in logits])"

ANSWERS = {
    "cube_slope": [
        (CUBE, "((2 + nudge) ** 3 - (2 - nudge) ** 3) / (2 * nudge)", RIGHT),
        (CUBE, "(2 + nudge) ** 3 - 2**3", "Divide it by the nudge"),
        (CUBE, "(2 + nudge) ** 3 - 2**3 / nudge", "brackets"),
        (CUBE, "(2**3 - (2 + nudge) ** 3) / nudge", "sign"),
        (CUBE, "((2 + nudge) ** 3 - (2 - nudge) ** 3) / nudge", "two nudges"),
        (CUBE, "((2 + nudge) ^ 3 - 8) / nudge", "TypeError"),
        ("1e-6", "0.5", "You are close"),
        ("1e-6", "1e-20", "lost in rounding"),
        ("1e-6", "0", "ZeroDivisionError"),
        ("return ", "", "`return` missing"),
    ],
    "first_graph": [
        ("(p * q).exp()", "engine.exp(q * p)", RIGHT),
        ("(p * q).exp()", "math.exp(p * q)", "TypeError"),
        ("(p * q).exp()", "math.exp(p.data * q.data)", "no .data"),
        ("(p * q).exp()", "p * q.exp()", "brackets"),
        ("(p * q).exp() + p", "(p * q + p).exp()", "not inside"),
        ("z.backward()", "z.backward", "call z.backward()"),
        ("z.backward()", "z.backward(); z.backward()", "once"),
        ("return z", "return z.data", "as a Value"),
    ],
    "step_downhill": [
        ("0.1", "1e-4", RIGHT),
        (" - ", " + ", "uphill"),
        ("b.data - 0.1", "b.data + 0.1", "moved b"),
        (STEP, "a.data - 0.1, b.data - 0.1", "uphill"),
        (STEP, "0.9, 1.9", "uphill"),
        (STEP, "a.data - 0.1 * a.grad, b.data", "b did not move"),
        ("0.1", "5", "smaller step"),
        (".data", "", "Take its .data"),
    ],
    "worksheet": [
        ("-2 + 1", "-2", "directly"),
        ("-2 + 1", "1", "also goes into the product"),
        ("-2 + 1", "5", "other operand"),
        ("q_grad = 4", "q_grad = -2", "p_grad is right. For q_grad"),
        ("q_grad = 4", "q_grad = 5", "only one path"),
        ("q_grad = 4", "p_grad, q_grad = 4, -1", "wrong way round"),
        ("q_grad = 4", "q_grad = '4'", "one number"),
    ],
    "descent": [
        (ZEROING, "v.grad = None\n        loss.backward()", RIGHT),
        (ZEROING, "loss.backward()\n        v.grad = 0", "never moved"),
        ("v.grad = 0", "loss.grad = 0", "earlier passes"),
        ("v.grad = 0", "v.grad == 0", "earlier passes"),
        ("v.grad = 0", "v.zero_grad()", "AttributeError"),
    ],
    "central_difference": [
        ("(2 * nudge)", "nudge / 2", RIGHT),
        ("(2 * nudge)", "nudge", "How far apart"),
        ("(2 * nudge)", "2 * nudge", "brackets"),
        (CENTRAL, f"-{CENTRAL}", "sign"),
        (CENTRAL, "(f(x) - f(x - nudge)) / nudge", "only downwards"),
    ],
    "softplus_rule": [
        (SIGMOID, "(1 - math.exp(-out),)", RIGHT),
        (SIGMOID, "[1 / (1 + math.exp(-x))]", RIGHT),
        (",)", ")", "comma"),
        (SIGMOID, "(1 / (1 + math.exp(x)),)", "slope of its inside"),
        (SIGMOID, "(math.exp(x),)", "slope of the log"),
        ("exp(x)", "exp(out)", "out where x belongs"),
        ("math.exp(x)", "x.exp()", "AttributeError"),
    ],
    "derived_gradient": [
        ("2 * miss * x, 2 * miss * w", "[2 * w * x * x - 2 * x, 2 * w * w * x - 2 * w]", RIGHT),
        ("2 * miss * x, 2 * miss * w", "2 * miss * w, 2 * miss * x", "wrong way round"),
        ("2 * miss * x, 2 * miss * w", "2 * miss, 2 * miss", "inside the square"),
        ("2 * miss * w", "miss * w", "gradient of x is wrong"),
        (", 2 * miss * w", "", "list or a tuple"),
    ],
    "multiply": [
        ("a.grad += b.data * out.grad", "a.grad = a.grad + out.grad * b.data", RIGHT),
        ("a.grad +=", "a.grad =", "overwrites a.grad"),
        ("b.grad +=", "b.grad =", "overwrites b.grad"),
        ("a.data * out.grad", "a.data", "for b is right, but the chain rule"),
        ("b.data * out.grad\n        b.grad += a", "a.data * out.grad\n        b.grad += b",
         "not itself"),
        ("b.grad += a.data * out.grad", "pass", "a line for b.grad"),
        ("b.data * out.grad", "b * out.grad", "from .data and .grad"),
        ("b.data * out.grad", "b.grad * out.grad", "slope for a is wrong"),
        ("out.pass_back = pass_back", "pass", "adds nothing yet"),
        ("out.pass_back = pass_back", "out.pass_back = pass_back()", "TypeError"),
        ("    return out\n", "", "`return` missing"),
    ],
    "by_hand": [
        ("y.grad = 1.0", "y.grad = 1", RIGHT),
        ("y.grad = 1.0", "pass", "Start with y.grad"),
        ("y.grad = 1.0\n    y.pass_back()", "y.pass_back()\n    y.grad = 1.0", "not complete"),
        ("    c.pass_back()\n", "", "not complete"),
        ("    d.pass_back()\n    c.pass_back()\n", "", "not complete"),
        ("d.pass_back()\n    c.pass_back()", "c.pass_back()\n    d.pass_back()", "only after"),
        ("c.pass_back()", "c.pass_back(); c.pass_back()", "passes back once"),
    ],
    "sweep": [
        ("reversed(in_order(result))", "in_order(result)[::-1]", RIGHT),
        ("result.grad = 1.0", "pass", "still 0"),
        ("result.grad = 1.0", "result.grad = result.data", "change with itself"),
        ("reversed(in_order(result))", "in_order(result)", "Where must the sweep start"),
        ("reversed(in_order(result))", "in_order(result).reverse()", "TypeError"),
        ("node.pass_back()", "node.pass_back", "with its brackets"),
        ("node.pass_back()", "node.backward()", "RecursionError"),
        ("node.pass_back()", CLEARS_INNER_NODES, "nodes between"),
        (SEED_AND_LOOP, EVERY_PATH, "Not yet"),
        (SEED_AND_LOOP, LAST_IN_FIRST_OUT, "Not yet"),
    ],
    "power": [
        ("a.data ** (exponent - 1)", "out.data / a.data", RIGHT),
        ("(exponent - 1)", "exponent", "one less"),
        ("+= exponent * ", "+= ", "in front"),
        ("(exponent - 1)", "exponent - 1", "brackets"),
        ("exponent * a.data ** (exponent - 1)", "2 * a.data", "only for an exponent of 2"),
        (" * out.grad", "", "upstream"),
        ("+=", "=", "overwrites"),
    ],
    "tanh": [
        ("out.data**2", "math.tanh(a.data) ** 2", RIGHT),
        ("out.data**2", "a.data**2", "x itself"),
        ("out.data**2", "math.tanh(out.data) ** 2", "again"),
        ("(1 - out.data**2)", "1 - out.data**2", "all of it"),
        (" * out.grad", "", "upstream"),
        ("+=", "=", "overwrites"),
    ],
    "parameter_count": [
        (" + 1)", ")", "also has a bias"),
        (" + 2 * (5 + 1)", "", "add the second"),
        ("(5 + 1)", "(3 + 1)", "outputs of the first"),
        ("(5 + 1)", "5", "last layer"),
    ],
    "circle_features": [
        ("[x * x, y * y]", "(math.hypot(x, y),)", RIGHT),
        ("[x * x, y * y]", "[x * y]", "circle's equation"),
        ("[x * x, y * y]", "[x * x, y]", "circle's equation"),
        ("[x * x, y * y]", "x * x + y * y", "list or a tuple"),
        ("[x * x, y * y]", "[]", "at least one"),
    ],
    "last_letter": [
        ("max(", "min(", "not the most"),
        ('P[symbol]["."]', 'P["."][symbol]', "first letter"),
        (LAST, 'max(P[symbol]["."] for symbol in symbols)', "one symbol"),
        (LAST, '"N"', "one symbol"),
        (LAST, '""', "one symbol"),
    ],
    "name_loss": [
        ("len(pairs(name))", "(len(name) + 1)", RIGHT),
        (" / len(pairs(name))", "", "their mean"),
        ("len(pairs(name))", "len(name)", "number of pairs"),
        ("-math.log", "math.log", "Negate"),
        ("math.log", "math.log2", "natural"),
        ("pairs(name)", "list(pairwise(name))", "boundary"),
        ("P[a][b]", "P[a, b]", "KeyError"),
    ],
    "smoothed": [
        ("len(symbols)", "27", RIGHT),
        (" + len(symbols)", "", "has grown too"),
        ("len(symbols)", "1", "how much did its total grow"),
        ("len(symbols)", "26", "boundary"),
        ("totals[a]", "totals[b]", "row of a"),
        ("len(symbols)", "27 * 27", "new total"),
    ],
    "softmax": [
        ("math.exp(logit)", "math.exp(logit - max(logits))", RIGHT),
        (" / sum(like_counts)", "", "add up to 1"),
        ("math.exp(logit)", "logit", "exp first"),
        ("sum(like_counts)", "sum(logits)", "total of the exps"),
        ("in like_counts]", "in like_counts[:3]]", "should have 5"),
        ("math.exp(logit)", "logit.exp()", "AttributeError"),
    ],
    "logit_gradient": [
        (GRADIENT, "probability - came_next", RIGHT),
        (GRADIENT, "came_next - probability", "Every sign"),
        ("probability - 1", "1 - probability", "sign is wrong"),
        ("probability - 1", "-probability", "others are right"),
        ("else probability", "else 0", "did not come next"),
    ],
    "favourite": [
        ("max(", "min(", "better"),
        ("symbols[logits.index(max(logits))]", "logits.index(max(logits))", "one symbol"),
        ("in three_symbols", "in reversed(three_symbols)", "better"),
        ("symbols.index(symbol)", "symbol", "raised"),
    ],
    "leaky_relu": [
        ("engine.where(x > 0, x, x / 10)", "engine.maximum(x, 0.1 * x)", RIGHT),
        ("x > 0", "x < 0", "wrong way round"),
        ("x / 10", "0", "plain relu"),
        ("engine.where(x > 0, x, x / 10)", "max(x, x / 10)", "jit refuses"),
        ("engine.where", "where", "NameError"),
    ],
    "first_loss": [
        ("-math.log(1 / classes)", "math.log(classes)", RIGHT),
        ("-math.log(1 / classes)", "1 / classes", "probability"),
        ("-math", "math", "never negative"),
        ("1 / classes", "1 / 27", "1000 classes"),
    ],
    "cured_network": [
        ("engine.relu", "engine.tanh", RIGHT),
        ("engine.relu", "None", "bend its boundary"),
        ("[8, 8, 8, 1]", "[8, 1]", "layers that it had"),
        (HEALTHY, ALL_ZERO, "diagnose says"),
    ],
    "training_step": [
        ("model.zero_grad()\n    loss.backward()", "loss.backward()\n    model.zero_grad()",
         "No parameter moved"),
        ("model.zero_grad()", "pass", "second is not"),
        ("-=", "+=", "uphill"),
        ("learning_rate * parameter", "parameter", "Scale"),
        ("parameter.data -=", "parameter -=", "No parameter moved"),
    ],
    "transformer_size": [
        ("2 * len(symbols)", "len(symbols)", "Two tables"),
        (" + positions", "", "position embedding"),
        ("= 4 * width * width", "= 3 * width * width", "fourth matrix"),
        ("2 * 4 * width", "4 * width", "two matrices"),
        ("return tables", "return 5 * width + tables", "too many"),
    ],
    "with_temperature": [
        ("logit / temperature", "logit * temperature", "sharper"),
        (TEMPERED, "[p / temperature for p in nn.softmax(logits)]", "no longer add up"),
        (TEMPERED, "[logit / temperature for logit in logits]", "into probabilities"),
        (TEMPERED, "nn.softmax(logits / temperature)", "TypeError"),
    ],
}  # fmt: skip
