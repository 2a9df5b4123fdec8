"""Writing LLVM IR as text, with Python's operators and `with` blocks.

Pointers have types, as in `double*`, which is the spelling that every version of LLVM reads.
"""

from __future__ import annotations

import struct
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any

FLOAT, INT, TRUTH, FLOATS, INTS = "double", "i64", "i1", "double*", "i64*"
_ORDERINGS = {"<": "lt", "<=": "le", ">": "gt", ">=": "ge", "==": "eq", "!=": "ne"}


def _arithmetic(on_floats: str, on_ints: str, swap: bool = False) -> Callable[[Any, Any], Register]:
    def method(self: Register, other: Any) -> Any:
        if self.kind == INT and type(other) is int and (on_ints, other) in _NO_WORK:
            return self if (on_ints, other) != ("mul", 0) else 0
        x, y = self.code.alike(self, other)[:: -1 if swap else 1]
        name = on_floats + self.code.float_flags if x.kind == FLOAT else on_ints
        return self.code.pure(x.kind, x.lanes, f"{name} {x}, {y.name}")

    return method


_NO_WORK = {("add", 0), ("mul", 1), ("mul", 0)}


def _comparison(sign: str) -> Callable[[Any, Any], Register]:
    # As in Python, only != is true of NaN: the u stands for "or unordered".
    on_floats = f"fcmp {'u' if sign == '!=' else 'o'}{_ORDERINGS[sign]}"
    on_ints = f"icmp {'' if sign in ('==', '!=') else 's'}{_ORDERINGS[sign]}"

    def method(self: Register, other: Any) -> Register:
        x, y = self.code.alike(self, other)
        compare = on_floats if x.kind == FLOAT else on_ints
        return self.code.pure(TRUTH, x.lanes, f"{compare} {x}, {y.name}")

    return method


def type_of(kind: str, lanes: int) -> str:
    return kind if lanes == 1 else f"<{lanes} x {kind}>"


class Register:
    """A float, an integer, a truth value or a pointer, or a vector of them."""

    __slots__ = ("code", "kind", "lanes", "name")

    def __init__(self, code: Code, kind: str, lanes: int, name: str) -> None:
        self.code, self.kind, self.lanes, self.name = code, kind, lanes, name

    def __str__(self) -> str:
        return f"{type_of(self.kind, self.lanes)} {self.name}"

    __add__ = __radd__ = _arithmetic("fadd", "add")
    __mul__ = __rmul__ = _arithmetic("fmul", "mul")
    __sub__, __rsub__ = _arithmetic("fsub", "sub"), _arithmetic("fsub", "sub", swap=True)
    __truediv__, __floordiv__ = _arithmetic("fdiv", ""), _arithmetic("", "udiv")
    __and__, __or__, __xor__ = _arithmetic("", "and"), _arithmetic("", "or"), _arithmetic("", "xor")
    __lshift__, __rshift__ = _arithmetic("", "shl"), _arithmetic("", "ashr")
    __lt__, __le__, __gt__, __ge__ = map(_comparison, ("<", "<=", ">", ">="))
    __eq__, __ne__ = _comparison("=="), _comparison("!=")  # type: ignore[assignment]

    def convert(self, how: str, kind: str) -> Register:
        return self.code.pure(kind, self.lanes, f"{how} {self} to {type_of(kind, self.lanes)}")

    def spread(self, lanes: int) -> Register:
        """A single number, copied into each lane."""
        if self.lanes >= lanes:
            return self
        first = Register(self.code, self.kind, lanes, "undef").with_lane(0, self)
        return first.shuffle(first, [0] * lanes)

    def lane(self, place: int) -> Register:
        if self.lanes == 1:
            return self
        return self.code.pure(self.kind, 1, f"extractelement {self}, i32 {place}")

    def with_lane(self, place: int, number: Register) -> Register:
        if self.lanes == 1:
            return number
        return self.code.pure(self.kind, self.lanes, f"insertelement {self}, {number}, i32 {place}")

    def shuffle(self, other: Register, picks: Sequence[int]) -> Register:
        """Lanes picked from this vector followed by the other."""
        if len(picks) == 1:
            return self.lane(picks[0])
        mask = self.code.constants("i32", picks)
        return self.code.pure(self.kind, len(picks), f"shufflevector {self}, {other}, {mask}")

    def fold(self, combine: Callable[[Register, Register], Register]) -> Register:
        """Combine all the lanes into one number."""
        if (half := self.lanes // 2) == 0:
            return self
        halves = (self.shuffle(self, range(start, start + half)) for start in (0, half))
        return combine(*halves).fold(combine)

    def any(self) -> Register:
        """Whether a truth value holds in some lane."""
        if self.lanes == 1:
            return self
        return self.code.pure(f"i{self.lanes}", 1, f"bitcast {self} to i{self.lanes}") != 0

    def select(self, if_true: Any, if_false: Any) -> Register:
        x, y = (side.spread(self.lanes) for side in self.code.alike(if_true, if_false))
        return self.code.pure(x.kind, x.lanes, f"select {self}, {x}, {y}")

    def intrinsic(self, name: str, *others: Any) -> Register:
        """One of LLVM's functions on floats, such as sqrt or fmuladd."""
        operands = self.code.alike(self, *others)
        lanes = operands[0].lanes
        name = f"llvm.{name}.{_short(FLOAT, lanes)}"
        return self.code.call(name, operands, FLOAT, lanes)

    # The rest are for pointers. `mask` says which lanes may be touched.

    def at(self, offset: Register | int) -> Register:
        if isinstance(offset, int):
            if not offset:
                return self
            offset = self.code.constant(offset)
        instruction = f"getelementptr {self.kind[:-1]}, {self}, {offset}"
        return self.code.pure(self.kind, offset.lanes, instruction)

    def load(self, lanes: int = 1, mask: Register | None = None) -> Register:
        """A vector of pointers gathers a number from each."""
        code, kind, gathers = self.code, self.kind[:-1], self.lanes > 1
        pointer, short = self if gathers else self._wide(lanes), _short(kind, lanes)
        if mask is None and not gathers:
            return code.add(kind, lanes, f"load {type_of(kind, lanes)}, {pointer}, align 4")
        name = f"gather.{short}.v{lanes}p0{_short(kind)}" if gathers else f"load.{short}.p0{short}"
        mask = code.constant(1, TRUTH, lanes) if mask is None else mask
        operands = [pointer, code.constant(4, "i32"), mask, code.constant(0, kind, lanes)]
        return code.call(f"llvm.masked.{name}", operands, kind, lanes)

    def store(self, value: Register, mask: Register | None = None) -> None:
        code, pointer, short = self.code, self._wide(value.lanes), _short(FLOAT, value.lanes)
        if mask is None:
            code.line(f"store {value}, {pointer}, align 8")
        else:
            operands = [value, pointer, code.constant(8, "i32"), mask]
            code.call(f"llvm.masked.store.{short}.p0{short}", operands, "void")

    def _wide(self, lanes: int) -> Register:
        return self if lanes == 1 else self.convert("bitcast", type_of(self.kind[:-1], lanes) + "*")


def _short(kind: str, lanes: int = 1) -> str:
    """A type, as it is spelled in the names of LLVM's functions."""
    return f"v{lanes}" * (lanes > 1) + ("f64" if kind == FLOAT else kind)


class Module:
    def __init__(self) -> None:
        self.functions: list[Code] = []
        self.declarations: dict[str, str] = {}

    def __str__(self) -> str:
        defined = {code.name for code in self.functions}
        declared = [text for name, text in self.declarations.items() if name not in defined]
        return "\n".join([*declared, *map(str, self.functions)])


class Code:
    """One function, while it is written. It returns an integer."""

    def __init__(self, module: Module, name: str, parameters: dict[str, str]) -> None:
        self.module, self.name = module, name
        self.arguments = [Register(self, kind, 1, f"%{name}") for name, kind in parameters.items()]
        self.float_flags = ""
        self._lines, self._block = ["entry:"], "entry"
        self._known: dict[str, Register] = {}  # results that the code at this point can reuse
        module.functions.append(self)

    def __str__(self) -> str:
        head = f"define i64 @{self.name}({', '.join(map(str, self.arguments))}) nounwind {{"
        return "\n".join([head, *self._lines, "}"])

    def line(self, text: str) -> None:
        self._lines.append("  " + text)

    def add(self, kind: str, lanes: int, instruction: str) -> Register:
        result = Register(self, kind, lanes, f"%v{len(self._lines)}")
        self._lines.append(f"  {result.name} = {instruction}")
        return result

    def pure(self, kind: str, lanes: int, instruction: str) -> Register:
        """An instruction that does not touch memory, and so need not be done twice."""
        if instruction not in self._known:
            self._known[instruction] = self.add(kind, lanes, instruction)
        return self._known[instruction]

    def constant(self, number: float, kind: str | None = None, lanes: int = 1) -> Register:
        return self.constants(kind or (FLOAT if type(number) is float else INT), [number] * lanes)

    def constants(self, kind: str, numbers: Sequence[float]) -> Register:
        texts = [
            "0x" + struct.pack(">d", x).hex() if kind == FLOAT else str(int(x)) for x in numbers
        ]
        text = texts[0] if len(texts) == 1 else f"<{', '.join(f'{kind} {x}' for x in texts)}>"
        return Register(self, kind, len(texts), text)

    def alike(self, *operands: Any) -> list[Register]:
        """Registers and Python numbers, all as registers of one type."""
        registers = [x for x in operands if type(x) is Register]
        kind = registers[0].kind if registers else None
        lanes = max([x.lanes for x in registers], default=1)
        return [
            x.spread(lanes) if type(x) is Register else self.constant(x, kind, lanes)
            for x in operands
        ]

    def call(self, name: str, given: Sequence[Any], kind: str = INT, lanes: int = 1) -> Register:
        operands = [x if type(x) is Register else self.constant(x) for x in given]
        head = f"{type_of(kind, lanes)} @{name}"
        types = ", ".join(type_of(x.kind, x.lanes) for x in operands)
        self.module.declarations[name] = f"declare {head}({types})"
        is_maths = kind == FLOAT and all(x.kind == FLOAT for x in operands)
        text = f"call {head}({', '.join(map(str, operands))})"
        if kind == "void":
            self.line(text)
            return self.constant(0)
        return (self.pure if is_maths else self.add)(kind, lanes, text)

    def leave(self, result: Register | int = 0) -> None:
        self.line(f"ret {result if isinstance(result, Register) else self.constant(result)}")

    def variable(self, first: Register | int) -> Register:
        """A pointer to an integer that can be changed."""
        pointer = Register(self, INTS, 1, f"%cell{len(self._lines)}")
        self._lines[0] += f"\n  {pointer.name} = alloca i64"
        pointer.store(first if isinstance(first, Register) else self.constant(first))
        return pointer

    def label(self) -> str:
        self._lines.append("")
        return f"b{len(self._lines)}"

    def enter(self, label: str) -> None:
        self._lines.append(f"{label}:")
        self._block = label

    @contextmanager
    def scope(self) -> Iterator[None]:
        """What is computed inside is not reused after it."""
        outer, self._known = self._known, dict(self._known)
        yield
        self._known = outer

    @contextmanager
    def when(self, condition: Register, rarely: bool = False) -> Iterator[None]:
        then, after = self.label(), self.label()
        weights = ', !prof !{!"branch_weights", i32 1, i32 1000}' * rarely
        self.line(f"br {condition}, label %{then}, label %{after}{weights}")
        self.enter(then)
        with self.scope():
            yield
        if not self._lines[-1].startswith("  ret"):
            self.line(f"br label %{after}")
        self.enter(after)

    def maybe(self, condition: Register, carried: list[Register]) -> AbstractContextManager[Any]:
        """Like `when`, for a body that replaces items of `carried`."""
        return self.loop(0, condition.convert("zext", INT), carried=carried)

    @contextmanager
    def as_long_as(self, condition: Callable[[], Register]) -> Iterator[None]:
        test, body, after = self.label(), self.label(), self.label()
        self.line(f"br label %{test}")
        self.enter(test)
        self.line(f"br {condition()}, label %{body}, label %{after}")
        self.enter(body)
        with self.scope():
            yield
        self.line(f"br label %{test}")
        self.enter(after)

    @contextmanager
    def loop(
        self, start: Any, stop: Any, step: int = 1, carried: list[Register] | None = None
    ) -> Iterator[Any]:
        """`for index in range(start, stop, step)`. The body may replace the items of `carried`."""
        is_fixed = type(start) is int and type(stop) is int
        if is_fixed and stop - start <= step:
            yield start
            return
        carried = [] if carried is None else carried
        first, stop = self.alike(start, stop)
        body, after, before, initial = self.label(), self.label(), self._block, [first, *carried]
        branch = f"label %{body}" if is_fixed else f"{first < stop}, label %{body}, label %{after}"
        self.line(f"br {branch}")
        self.enter(body)
        top = len(self._lines)
        index, *carried[:] = phis = [self.add(x.kind, x.lanes, "") for x in initial]
        with self.scope():
            yield index
            final = [index + step, *carried]
            self.line(f"br {final[0] < stop}, label %{body}, label %{after}")
        choices = [
            f"phi {type_of(x.kind, x.lanes)} [{x.name}, %{before}], [{y.name}, %{self._block}]"
            for x, y in zip(initial, final)
        ]
        for place in range(len(phis)):
            self._lines[top + place] += choices[place]
        self.enter(after)
        if not is_fixed:  # the loop may not have run at all
            carried[:] = [self.add(x.kind, x.lanes, phi) for x, phi in zip(carried, choices[1:])]
