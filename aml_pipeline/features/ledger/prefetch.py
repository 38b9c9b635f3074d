"""Asks the processor for memory ahead of its use, which Numba has no function for."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

_READ, _KEEP_CLOSE, _DATA = (ir.Constant(ir.IntType(32), flag) for flag in (0, 3, 1))


def _typed(typing_context: Any, table: Any, row: Any, column: Any) -> Any:
    """Starts loading `table[row, column]`. It is only a hint, so one out of bounds is harmless."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array = context.make_array(table)(context, builder, arguments[0])
        item = cgutils.get_item_pointer(context, builder, table, array, arguments[1:])
        hint = [builder.bitcast(item, cgutils.voidptr_t), _READ, _KEEP_CLOSE, _DATA]
        kind = ir.FunctionType(ir.VoidType(), [value.type for value in hint])
        builder.call(builder.module.declare_intrinsic("llvm.prefetch", [hint[0].type], kind), hint)
        return context.get_dummy_value()

    return types.void(table, types.intp, types.intp), generate


# Numba supplies the first argument, which its type stubs do not know.
prefetch: Any = intrinsic(_typed)
