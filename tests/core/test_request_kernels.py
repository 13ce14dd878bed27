"""The small kernels of a request, against numpy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from suggestry.core.matrices.approximations import exp2, log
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


def test_approximations_have_five_digits():
    for x in np.geomspace(1e-3, 1e12, 500, dtype=np.float32):
        assert log(x) == pytest.approx(np.log(float(x)), abs=1e-5)
    for x in np.linspace(-120, 5, 777, dtype=np.float32):
        assert exp2(x) == pytest.approx(2 ** float(x), rel=1e-5, abs=0)
