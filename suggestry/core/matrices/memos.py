"""Remember a costly answer, for no longer than what it is about exists."""

import threading
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, TypeVarTuple
from weakref import WeakKeyDictionary

from suggestry.core.arrays import Indices

Owner = TypeVar("Owner")
Arguments = TypeVarTuple("Arguments")
T = TypeVar("T")


def once_each(compute: Callable[[Owner, *Arguments], T]) -> Callable[[Owner, *Arguments], T]:
    """Cache a function of a snapshot, which several models call. The answer must not refer to the snapshot."""
    answers: WeakKeyDictionary[Any, dict[object, T]] = WeakKeyDictionary()

    @wraps(compute)
    def remembered(owner: Owner, *arguments: *Arguments) -> T:
        if arguments not in (known := answers.setdefault(owner, {})):
            known[arguments] = compute(owner, *arguments)
        return known[arguments]

    return remembered


def once_per_block(method: Callable[[Owner, Indices], T]) -> Callable[[Owner, Indices], T]:
    """Cache a method that proposing and scoring both call, in one thread and with the very same array of users.

    It keeps two answers, since some of a block's users may be asked about again in between.
    """
    local = threading.local()

    @wraps(method)
    def remembered(owner: Owner, users: Indices) -> T:
        kept: WeakKeyDictionary[Any, list[tuple[Indices, T]]] = vars(local).setdefault("kept", WeakKeyDictionary())
        for asked, answer in (latest := kept.setdefault(owner, [])):
            if asked is users:
                return answer
        latest[:] = *latest[-1:], (users, answer := method(owner, users))
        return answer

    return remembered
