"""Caching decorators whose entries are freed together with the object that they were computed from."""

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
    """Cache a function for as long as its first argument, such as a snapshot, is alive.

    The result must not refer to that argument, or neither is ever freed.
    """
    answers: WeakKeyDictionary[Any, dict[object, T]] = WeakKeyDictionary()

    @wraps(compute)
    def remembered(owner: Owner, *arguments: *Arguments) -> T:
        if arguments not in (known := answers.get(owner) or answers.setdefault(owner, {})):
            known[arguments] = compute(owner, *arguments)
        return known[arguments]

    return remembered


def once_per_block(method: Callable[[Owner, Indices], T]) -> Callable[[Owner, Indices], T]:
    """Cache a model's method that `propose` and `score` both call for the same block of users.

    The cache is per thread, and matches the array by identity. It keeps the last two results, because a subset of the
    block may be queried between the two calls.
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
