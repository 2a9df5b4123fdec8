"""Operands that are not plain floats: other kinds of number, arrays and stand-ins."""

from collections.abc import Sequence

from engine import ops
from engine.op import Op, Real
from engine.support.numbers import as_number, is_array, map_over_arrays
from engine.support.standin import StandIn


def literal(operand: Real) -> Real:
    """An operand that is no Value, as a float. A stand-in or an array is left for `apply`."""
    if type(operand) is float and operand == operand or type(operand) is int:
        return float(operand)
    return operand if isinstance(operand, StandIn) or is_array(operand) else as_number(operand)


def leaf_number(data: Real) -> Real:
    """What `Value(data)` holds: a float, or a stand-in while the compiler is recording."""
    return data if isinstance(data, StandIn) else as_number(data)


def apply(op: Op, operands: Sequence[Real]) -> Real:
    """Apply `op` to operands that do not all hold floats."""
    operands = [x if hasattr(x, "record") else literal(x) for x in operands]
    others = [x for x in operands if type(x) is not float]
    if any(map(is_array, others)):
        return map_over_arrays(op, operands)
    for operand in others:
        number = operand if isinstance(operand, StandIn) else operand.data
        if isinstance(number, StandIn):
            return number.record(op, operands)
        if type(number) is not float:
            # Someone wrote to `.data`. A float32 left there would round away every small update.
            operand.data = as_number(number)
    return op(*operands)


def operate(op: Op, operands: Sequence[Real]) -> Real:
    """`apply` for an operator. NotImplemented makes Python hand the job to the array."""
    return NotImplemented if any(map(is_array, operands)) else apply(op, operands)


def detach(value: Real) -> Real:
    """`value.detach()`, where its `.data` is not a float."""
    if isinstance(value.data, StandIn):
        return value.data.record(ops.DETACH, (value,))
    value.data = as_number(value.data)
    return value.detach()
