"""What compiled code needs and Numba lacks: pointers, and ordered loads and stores.

Each is one machine instruction or none. Nothing checks an address: the caller keeps its array alive.
"""

from collections.abc import Callable
from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

_intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = intrinsic


def _pointer_to(element: Any) -> Callable[..., Any]:
    def cast(_typing: Any, address: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return builder.inttoptr(arguments[0], context.get_value_type(signature.return_type))

        return types.CPointer(element)(types.int64), emit  # type: ignore[no-untyped-call]

    return _intrinsic(cast)


uint8s, int32s, int64s = _pointer_to(types.uint8), _pointer_to(types.int32), _pointer_to(types.int64)


@_intrinsic
def publish(_typing: Any, pointer: Any, place: Any, value: Any) -> Any:
    """`pointer[place] = value`, such that a thread that observes the value also sees all that was written before."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        cell = builder.gep(arguments[0], [arguments[1]])
        builder.store_atomic(arguments[2], cell, "release", pointer.dtype.bitwidth // 8)

    return types.void(pointer, types.int64, pointer.dtype), emit


@_intrinsic
def observe(_typing: Any, pointer: Any, place: Any) -> Any:
    """`pointer[place]`, read whole and before any later read."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load_atomic(builder.gep(arguments[0], [arguments[1]]), "acquire", pointer.dtype.bitwidth // 8)

    return pointer.dtype(pointer, types.int64), emit


@_intrinsic
def top_bit(_typing: Any, number: Any) -> Any:
    """The largest power of two that a positive number reaches."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.lshr(arguments[0].type(1 << 63), builder.ctlz(arguments[0], cgutils.true_bit))

    return types.int64(types.int64), emit
