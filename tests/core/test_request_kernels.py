"""The small kernels of a request, against numpy."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from suggestry.core.matrices.tallies import descending, first_among, largest


@given(st.lists(st.integers(-5, 5), max_size=40), st.integers(0, 50))
def test_orders_are_those_of_a_stable_sort(values, count):
    values = np.array(values, np.float32)
    expected = (-values).argsort(kind="stable").tolist()
    assert descending(values).tolist() == expected
    assert largest(values, count).tolist() == expected[:count]


@given(st.lists(st.integers(-1, 20), max_size=8), st.sets(st.integers(0, 20)))
def test_the_first_item_among_others_is_found(items, others):
    expected = next((position for position, item in enumerate(items) if item in others), -1)
    assert first_among(np.array(items, np.int32), np.array(sorted(others), np.int32)) == expected
