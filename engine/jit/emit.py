"""Writing LLVM IR with Python's operators and `with` blocks."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from llvmlite import ir

FLOAT, INT, POINTER = ir.DoubleType(), ir.IntType(64), ir.PointerType()
_INT32, _BYTE = ir.IntType(32), ir.IntType(8)


def _arithmetic(on_floats: str, on_ints: str, swap: bool = False) -> Callable[[Any, Any], Register]:
    def method(self: Register, other: Any) -> Register:
        operands = (self.ir, self.like(other).ir)[:: -1 if swap else 1]
        name = on_floats if self.is_float else on_ints
        return Register(self.code, getattr(self.code.builder, name)(*operands))

    return method


def _comparison(sign: str) -> Callable[[Any, Any], Register]:
    def method(self: Register, other: Any) -> Register:
        builder = self.code.builder
        # As in Python, only != is true of NaN.
        on_floats = builder.fcmp_unordered if sign == "!=" else builder.fcmp_ordered
        compare = on_floats if self.is_float else builder.icmp_signed
        return Register(self.code, compare(sign, self.ir, self.like(other).ir))

    return method


class Register:
    """A float, an integer, a truth value or a vector of them, or a pointer."""

    def __init__(self, code: Code, value: Any) -> None:
        self.code, self.ir = code, value
        self.lanes: int = getattr(value.type, "count", 1)
        self.is_float: bool = getattr(value.type, "element", value.type) == FLOAT

    __add__ = __radd__ = _arithmetic("fadd", "add")
    __mul__ = __rmul__ = _arithmetic("fmul", "mul")
    __sub__, __rsub__ = _arithmetic("fsub", "sub"), _arithmetic("fsub", "sub", swap=True)
    __truediv__, __floordiv__ = _arithmetic("fdiv", ""), _arithmetic("", "udiv")
    __and__, __or__ = _arithmetic("", "and_"), _arithmetic("", "or_")
    __lshift__, __rshift__ = _arithmetic("", "shl"), _arithmetic("", "ashr")
    __lt__, __le__, __gt__, __ge__ = map(_comparison, ("<", "<=", ">", ">="))
    __eq__, __ne__ = _comparison("=="), _comparison("!=")  # type: ignore[assignment]

    def like(self, other: Any) -> Register:
        """`other` in this register's type, if it is a Python number."""
        if isinstance(other, Register):
            return other
        return self.code.constant(float(other) if self.is_float else other, self.ir.type)

    def convert(self, how: str, element: Any) -> Register:
        return self._new(how, self.ir, of_lanes(element, self.lanes))

    def spread(self, lanes: int) -> Register:
        """A scalar, copied into each lane."""
        if self.lanes == lanes:
            return self
        empty = ir.Constant(of_lanes(self.ir.type, lanes), ir.Undefined)
        first = self._new("insert_element", empty, self.ir, _INT32(0))
        return first.shuffle(first, [0] * lanes)

    def shuffle(self, other: Register, picks: Sequence[int]) -> Register:
        mask = ir.Constant(ir.VectorType(_INT32, len(picks)), list(picks))
        return self._new("shuffle_vector", self.ir, other.ir, mask)

    def lane(self, place: int) -> Register:
        return self._new("extract_element", self.ir, _INT32(place))

    def any(self) -> Register:
        """Whether a truth value holds in some lane."""
        return self._new("bitcast", self.ir, ir.IntType(self.lanes)) != 0

    def select(self, if_true: Any, if_false: Any) -> Register:
        model = if_true if isinstance(if_true, Register) else if_false
        return self._new("select", self.ir, model.like(if_true).ir, model.like(if_false).ir)

    def intrinsic(self, name: str, *others: Any) -> Register:
        """One of LLVM's functions on floats, such as sqrt or fmuladd."""
        name = f"llvm.{name}.{f'v{self.lanes}' * (self.lanes > 1)}f64"
        module, kind = self.code.module, self.ir.type
        signature = ir.FunctionType(kind, [kind] * (1 + len(others)))
        function = module.globals.get(name) or ir.Function(module, signature, name)
        return self.code.call(function, self, *map(self.like, others))

    def lane_by_lane(self, name: str) -> Register:
        """A function of the C library."""
        module, result = self.code.module, self
        signature = ir.FunctionType(FLOAT, [FLOAT])
        function = module.globals.get(name) or ir.Function(module, signature, name)
        if self.lanes == 1:
            return self.code.call(function, self)
        for place in range(self.lanes):
            number = self.code.call(function, self.lane(place))
            result = self._new("insert_element", result.ir, number.ir, _INT32(place))
        return result

    # The rest are for pointers. Offsets count bytes.

    def at(self, offset: Register | int) -> Register:
        index = offset.ir if isinstance(offset, Register) else INT(offset)
        return Register(
            self.code, self.code.builder.gep(self.ir, [index], True, source_etype=_BYTE)
        )

    def load(self, lanes: int = 1, element: Any = FLOAT) -> Register:
        return Register(self.code, self.code.builder.load(self.ir, "", 8, of_lanes(element, lanes)))

    def store(self, value: Register) -> None:
        self.code.builder.store(value.ir, self.ir, 8)

    def add(self, value: Register) -> None:
        self.store(self.load(value.lanes) + value)

    def entry(self, index: Register | int) -> Register:
        """An entry of a table of offsets."""
        entry = self.code.builder.load(self.at(index * 4).ir, "", 4, _INT32)
        return self._new("zext", entry, INT)

    def _new(self, instruction: str, *operands: Any) -> Register:
        return Register(self.code, getattr(self.code.builder, instruction)(*operands))


def of_lanes(element: Any, lanes: int) -> Any:
    return element if lanes == 1 else ir.VectorType(element, lanes)


class Variable:
    """A number that a loop changes. LLVM turns it back into registers."""

    def __init__(self, first: Register) -> None:
        self.code, builder = first.code, first.code.builder
        with builder.goto_entry_block():
            self._cell = builder.alloca(first.ir.type)
        self.set(first)

    def get(self) -> Register:
        return Register(self.code, self.code.builder.load(self._cell))

    def set(self, value: Register) -> None:
        self.code.builder.store(value.ir, self._cell)


class Code:
    """One function, while it is written."""

    def __init__(self, module: Any, name: str, parameters: Sequence[Any], inline: bool | None):
        """`inline` says whether callers take in a copy. None makes it an entry point."""
        self.module = module
        signature = ir.FunctionType(INT, parameters)
        self.function = ir.Function(module, signature, module.get_unique_name(name))
        self.function.attributes.add("nounwind")
        if inline is not None:
            self.function.linkage = "internal"
            self.function.attributes.add("alwaysinline" if inline else "noinline")
        entry, body = (self.function.append_basic_block() for _ in range(2))
        ir.IRBuilder(entry).branch(body)
        self.builder = ir.IRBuilder(body)
        self.arguments = [Register(self, argument) for argument in self.function.args]

    def constant(self, number: float, kind: Any = None) -> Register:
        kind = kind or (FLOAT if isinstance(number, float) else INT)
        lanes = getattr(kind, "count", None)
        return Register(self, ir.Constant(kind, [number] * lanes if lanes else number))

    def floats(self, number: float, lanes: int) -> Register:
        return self.constant(number, of_lanes(FLOAT, lanes))

    def call(self, function: Any, *arguments: Register | int) -> Register:
        values = [x.ir if isinstance(x, Register) else INT(x) for x in arguments]
        return Register(self, self.builder.call(function, values))

    def leave(self, result: Register | int = 0) -> Any:
        """Return `result`. Gives the function, for calls."""
        self.builder.ret(result.ir if isinstance(result, Register) else INT(result))
        return self.function

    def when(self, condition: Register) -> Any:
        return self.builder.if_then(condition.ir)

    @contextmanager
    def as_long_as(self, condition: Callable[[], Register]) -> Iterator[None]:
        test, body, after = (self.function.append_basic_block() for _ in range(3))
        self.builder.branch(test)
        self.builder.position_at_end(test)
        self.builder.cbranch(condition().ir, body, after)
        self.builder.position_at_end(body)
        yield
        self.builder.branch(test)
        self.builder.position_at_end(after)

    @contextmanager
    def loop(self, stop: Register | int, step: int = 1) -> Iterator[Register]:
        counter = Variable(self.constant(0))
        with self.as_long_as(lambda: counter.get() < stop):
            index = counter.get()
            yield index
            counter.set(index + step)

    def table(self, content: bytes) -> Register:
        """A pointer to constant data."""
        kind = ir.ArrayType(_BYTE, len(content))
        data = ir.GlobalVariable(self.module, kind, self.module.get_unique_name("table"))
        data.initializer = ir.Constant(kind, bytearray(content))
        data.global_constant, data.linkage, data.align = True, "internal", 64
        return Register(self, self.builder.bitcast(data, POINTER))
