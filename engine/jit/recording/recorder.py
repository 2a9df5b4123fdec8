"""The recorder: is told each op that the function applies, and writes the tape.

Products and sums are held back until their result is used. By then it is known whether they were
part of `sum(w * x for ...)`, which goes on the tape as one dot product.
"""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from itertools import filterfalse, groupby
from typing import Any, NamedTuple

import numpy as np

from engine import ops
from engine.jit.ir.formulas import is_simple_power
from engine.jit.ir.rules import POSITION, Rule, builtin_rule, trace_rule
from engine.jit.ir.tape import Tape, Variant
from engine.jit.recording.columns import CONTAINERS, like
from engine.jit.recording.hiding import WriteOnly
from engine.jit.recording.snapshot import same
from engine.jit.recording.symbols import TRUTHS, Symbol, kind_of
from engine.jit.standins import Unreadable, refuse
from engine.op import Op, Real
from engine.support.numbers import as_number, is_array, map_over_arrays
from engine.value import Value

MAX_OPS, MAX_OPERANDS = 2_000_000, 20_000_000  # for one row, so that an endless loop is stopped
_SHORTEST_SUM = 3  # terms. Fewer, as in a * b + c, stay single ops unless the sum started from 0
_OPERATORS = ops.SUB, ops.DIV, ops.POW, ops.NEG, ops.ABS

Product = tuple[int, int]  # the nodes of two factors


class _Sum(NamedTuple):
    """`before + term`."""

    before: Symbol | int | None  # a sum or product that is held back too, a node, or None for 0
    term: Product | int


class Recorder:
    """A Value whose serial is above `started` was made by the function itself."""

    def __init__(self, started: int) -> None:
        self.tape, self.is_open = Tape(), True
        self.inputs: list[Any] = []  # Values and floats that are the same for every row
        self.returned: set[type] = set()  # Value, float or list, for the rows of any shape
        self.started = started
        self._input_nodes: dict[Value | str, int] = {}
        self._numbers_read: dict[Value, Real] = {}
        self._vectors: dict[tuple[int, ...], tuple[int, object]] = {}
        self._user_rules: dict[tuple[Op, int], Rule] = {}
        self._open_dots: dict[int, Symbol] = {}  # sums of products that are held back, by id
        self._checked: dict[int, None] = {}
        self._ops = self._operands = 0

    def data_of(self, value: Value) -> Symbol:
        return Symbol(self, float, None, value)

    def column(self, place: tuple[int, int], kind: type) -> Symbol:
        return Symbol(self, kind, self.tape.add("column", (), place))

    def end_variant(self, widths: tuple[int, ...], result: Real) -> None:
        is_list = issubclass(type(result), CONTAINERS)
        self.returned.add(list if is_list else Value if isinstance(result, Value) else float)
        nodes = tuple(map(self.node_of, result if is_list else [result]))
        self.tape.variants.append(Variant(widths, nodes, tuple(self._checked)))
        self._checked, self._open_dots, self._vectors, self._ops, self._operands = {}, {}, {}, 0, 0
        if not all(same(value.data, data) for value, data in self._numbers_read.items()):
            refuse("the function changes the .data of a Value that it has used. Make a new Value")

    @cached_property
    def summary(self) -> object:
        """Equal for two finished recordings that compute alike."""
        own = self._numbers_read  # the function makes these Values anew at each call
        inputs = [own.get(x, x) for x in self.inputs] if own else self.inputs
        return self.tape.key(), tuple(inputs)

    def node_of(self, operand: Real) -> int:
        if type(operand) is Symbol:
            if operand.recorder is not self or not self.is_open:
                refuse(
                    "this number is left over from another call of a jitted function. "
                    "The function cannot remember numbers, such as a running mean, between calls"
                )
            return self._settle(operand) if operand.node is None else operand.node
        if isinstance(operand, Value):
            node = self._input_nodes.get(operand)
            return self._first_use(operand) if node is None else node
        if type(operand) in (Unreadable, WriteOnly):
            operand.refuse()
        number = as_number(operand)
        node = self._input_nodes.get(number.hex())
        return self._add_inputs([number.hex()], [number])[0] if node is None else node

    def _first_use(self, value: Value) -> int:
        if value.serial > self.started:
            data: Any = value.data
            if type(data) is Symbol:  # as in Value(x)
                if data.kind is Value:
                    raise TypeError("expected a real number, got a Value. Use the Value as it is")
                return self.node_of(data)
            self._numbers_read[value] = data
        return self._add_inputs([value], [value])[0]

    def _add_inputs(self, keys: Sequence[Any], inputs: Sequence[Any]) -> range:
        """A Value is its own key, and a float's key is its text."""
        nodes = self.tape.add_inputs(len(inputs))
        self._input_nodes.update(zip(keys, nodes))
        self.inputs += inputs
        return nodes

    def record(self, op: Op | str, operands: Sequence[Real]) -> Real:
        self._count(len(operands))
        kind = kind_of(operands)
        on_numpy_truths = kind is np.float64 and all(isinstance(x, TRUTHS) for x in operands)
        if op is ops.MUL:
            kind = np.bool_ if on_numpy_truths else kind
            return Symbol(self, kind, None, (self.node_of(operands[0]), self.node_of(operands[1])))
        if op is ops.ADD or op is ops.SUB:
            if on_numpy_truths:
                refuse("NumPy does not count comparisons with + or -. Write 1 * (a > b) for each")
            if op is ops.ADD:
                return self._hold_sum(kind, *operands)
        if len(operands) <= 3 and any(map(is_array, operands)):  # as in where(x > 0, array, 0)
            return map_over_arrays(op, operands)
        if isinstance(op, str):
            kind = np.bool_ if any(isinstance(x, np.generic) for x in operands) else bool
        elif kind is not Value and op not in _OPERATORS:
            kind = float  # as from engine.exp, even of one of NumPy's numbers
        return Symbol(self, kind, self._add_op(op, operands))

    def _add_op(self, op: Op | str, operands: Sequence[Real]) -> int:
        if op is ops.SUM or op is ops.MEAN:
            total = self._add_up(None, list(map(self._as_term, operands)), from_zero=True)
            if op is ops.SUM:
                return total
            return self._apply(ops.DIV, total, self.tape.literal(len(operands)))
        if op is ops.POW and is_simple_power(power := operands[1]):
            return self._apply_rule(builtin_rule(op, 1, (power,)), self.node_of(operands[0]))
        if isinstance(op, ops.Builtin) and (length := _vector_length(op, len(operands))):
            vectors = self._vector(operands[:length]), self._vector(operands[length : 2 * length])
            rest = list(map(self.node_of, operands[2 * length :]))
            return self._add_up(self.tape.add("dot", vectors), rest)
        nodes = tuple(map(self.node_of, operands))
        return self.tape.add("detach", nodes) if op is ops.DETACH else self._apply(op, *nodes)

    def _vector(self, elements: Sequence[Real]) -> int:
        """Most operands are in vectors, so those that are new weights or seen before go in bulk."""
        key = tuple(map(id, elements))
        if key not in self._vectors:
            nodes: list[Any] = [None]
            if all(issubclass(kind, Value) for kind in set(map(type, elements))):
                unknown = filterfalse(self._input_nodes.__contains__, dict.fromkeys(elements))
                older = [x for x in unknown if x.serial < self.started]
                self._add_inputs(older, older)
                nodes = list(map(self._input_nodes.get, elements))
            node = self.tape.vector(map(self.node_of, elements) if None in nodes else nodes)
            self._vectors[key] = node, elements  # kept, so that their ids stay theirs
        return self._vectors[key][0]

    def _apply(self, op: Op | str, *nodes: int) -> int:
        if isinstance(op, (ops.Builtin, str)):
            return self._apply_rule(builtin_rule(op, len(nodes)), *nodes)
        if (op, len(nodes)) not in self._user_rules:
            self._user_rules[op, len(nodes)] = trace_rule(op, len(nodes))
        return self._apply_rule(self._user_rules[op, len(nodes)], *nodes)

    def _apply_rule(self, rule: Rule, *nodes: int) -> int:
        node = self.tape.add("apply", nodes, rule)
        if rule.value.failure is not None:
            self._checked[node] = None
        return node

    def take(self, sequence: Sequence[Real], index: Symbol) -> Real:
        items = [sequence[place] for place in range(len(sequence))]
        if not items:
            raise IndexError("take got an empty sequence")
        if all(issubclass(type(item), CONTAINERS) for item in items):
            if len(set(map(len, items))) > 1:
                refuse("take needs rows of one length")
            return like(items[0], [self.take(column, index) for column in zip(*items)])
        self._count(len(items))
        position = self._apply_rule(POSITION, self.node_of(index), self.tape.literal(len(items)))
        table = self._vector(items)
        return Symbol(self, kind_of(items), self.tape.add("take", (table, position)))

    def _count(self, operands: int) -> None:
        self._ops += 1
        self._operands += operands
        if self._ops > MAX_OPS or self._operands > MAX_OPERANDS:
            refuse(
                f"one row takes over {MAX_OPS:,} ops or {MAX_OPERANDS:,} operands. "
                "Pass the data as columns, so that the function handles one row"
            )

    def _holds(self, operand: Real, sort: type) -> bool:
        """Whether this is a sum or a product, which is a plain tuple, that is held back."""
        is_ours = type(operand) is Symbol and operand.recorder is self
        return is_ours and type(operand.pending) is sort

    def _as_term(self, operand: Real) -> Any:
        return operand.pending if self._holds(operand, tuple) else self.node_of(operand)

    def _hold_sum(self, kind: type, left: Real, right: Real) -> Symbol:
        if self._holds(right, _Sum) and not self._holds(left, _Sum):
            left, right = right, left
        term = self._as_term(right)
        if self._holds(left, _Sum) or self._holds(left, tuple):
            self._open_dots.pop(id(left), None)
        else:
            left = None if type(left) in (int, float) and left == 0 else self.node_of(left)
        total = Symbol(self, kind, None, _Sum(left, term))
        if type(term) is tuple:
            self._open_dots[id(total)] = total
        return total

    def _settle(self, symbol: Symbol) -> int:
        """Put what was held back on the tape."""
        if id(symbol) in self._open_dots:  # older dots first, to keep a matrix's rows in order
            while (older := next(iter(self._open_dots.values()))) is not symbol:
                self._settle(older)
            del self._open_dots[id(symbol)]
        terms, start = list[Any](), symbol
        while self._holds(start, _Sum):
            start, term = start.pending
            terms.append(term)
        if self._holds(start, tuple):
            node = self._add_up(None, [start.pending, *reversed(terms)])
        elif terms:
            first = self.node_of(start) if type(start) is Symbol else start
            node = self._add_up(first, terms[::-1], from_zero=start is None)  # type: ignore[arg-type]
        else:
            node = self.tape.add("detach", (self.node_of(symbol.pending),))
        symbol.node, symbol.pending = node, None
        return node

    def _add_up(self, total: int | None, terms: Sequence[Any], from_zero: bool = False) -> int:
        """Add terms to a total from left to right, with one node for each long run of one sort."""
        for sort, group in groupby(terms, type):
            run = list(group)
            if len(run) >= _SHORTEST_SUM or from_zero and total is None:
                vectors = map(self.tape.vector, zip(*run) if sort is tuple else [run])
                start = () if total is None else (total,)
                total = self.tape.add("dot" if sort is tuple else "sum", (*vectors, *start))
                continue
            for term in run:
                node = self._apply(ops.MUL, *term) if sort is tuple else term
                total = node if total is None else self._apply(ops.ADD, total, node)
        assert total is not None
        return total


@lru_cache(maxsize=1024)
def _vector_length(op: Op, arity: int) -> int:
    """For an op that multiplies two vectors and adds any further operands, their length."""
    return len(op.pairs(arity))
