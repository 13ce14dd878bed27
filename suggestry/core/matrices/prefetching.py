"""A CPU prefetch instruction for compiled loops, which would otherwise mostly wait for memory on a large site."""

from collections.abc import Callable
from typing import Any, cast

from llvmlite import ir  # type: ignore[import-untyped]
from numba import types
from numba.extending import intrinsic

_ADDRESS, _NUMBER = ir.IntType(8).as_pointer(), ir.IntType(32)
_TO_READ, _INTO_EVERY_CACHE, _AS_DATA = 0, 3, 1


def _typed(typing_context: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        is_pointer = isinstance(array, types.CPointer)
        data = arguments[0] if is_pointer else context.make_array(array)(context, builder, arguments[0]).data
        address = builder.gep(data, [context.cast(builder, arguments[1], index, types.intp)])
        shape = ir.FunctionType(ir.VoidType(), [_ADDRESS, _NUMBER, _NUMBER, _NUMBER])
        hint = builder.module.declare_intrinsic("llvm.prefetch", [_ADDRESS], shape)
        builder.call(hint, [builder.bitcast(address, _ADDRESS), *map(_NUMBER, (_TO_READ, _INTO_EVERY_CACHE, _AS_DATA))])

    return types.void(array, index), generate


prefetch = cast(Callable[[Any, Any], None], intrinsic(_typed))
"""In compiled code, prefetch `array[index]`.

A pointer may stand for the array. Any index is safe, even out of range.
"""
