"""A set of rows as one value of compiled code, which LLVM keeps in the processor's vector registers.

Numba leaves loops over a set's words scalar, since it cannot tell that two arrays do not overlap.
Its cache sees only the file of a compiled function, so an edit here needs one in masks.py too.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba import types
from numba.core.base import BaseContext
from numba.core.typing import Signature
from numba.extending import intrinsic, models, overload, register_model

RowSet = Any  # it exists only in compiled code
_Intrinsic = tuple[Signature, Callable[..., object]]  # a signature, and what emits its code
WORDS = 16
_WORD = ir.IntType(64)
_VECTOR = ir.VectorType(_WORD, WORDS)


class _RowSet(types.Type):  # type: ignore[misc]
    pass


_SET = _RowSet("RowSet")
register_model(_RowSet)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _address(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value]
) -> ir.Value:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    return builder.gep(builder.bitcast(data, _VECTOR.as_pointer()), [args[1]])


def _load(_: types.Type, array: types.Type, index: types.Type) -> _Intrinsic:
    """Return the set in a row of an array of sets x words."""

    def emit(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value]
    ) -> ir.Value:
        return builder.load(_address(context, builder, signature, args), align=8)

    return _SET(array, types.intp), emit


def _store(_: types.Type, array: types.Type, index: types.Type, rows: types.Type) -> _Intrinsic:
    def emit(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value]
    ) -> None:
        builder.store(args[2], _address(context, builder, signature, args), align=8)

    return types.void(array, types.intp, _SET), emit


def _has_rows(_: types.Type, rows: types.Type) -> _Intrinsic:
    def emit(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value]
    ) -> ir.Value:
        filled = builder.icmp_unsigned("!=", args[0], _VECTOR(None))
        return builder.icmp_unsigned(
            "!=", builder.bitcast(filled, ir.IntType(WORDS)), ir.IntType(WORDS)(0)
        )

    return types.boolean(_SET), emit


def _define(operation: Callable[..., object], instruction: str) -> None:
    def typed(_: types.Type, a: types.Type, b: types.Type) -> _Intrinsic:
        return _SET(_SET, _SET), lambda _, builder, __, args: getattr(builder, instruction)(*args)

    apply = intrinsic(typed)
    overload(operation)(lambda a, b: (lambda a, b: apply(a, b)) if a == b == _SET else None)


load = intrinsic(_load)
store = intrinsic(_store)
has_rows = intrinsic(_has_rows)
for _pair in ((operator.and_, "and_"), (operator.or_, "or_"), (operator.xor, "xor")):
    _define(*_pair)
