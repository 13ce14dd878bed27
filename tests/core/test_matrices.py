"""Each compiled kernel against a plain, dense version."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.optimize import nnls

from suggestry.core.matrices.products import dots, neighbours, regress_on_neighbours, strongest_keys, terms, top, totals
from suggestry.core.matrices.rows import unit_rows
from suggestry.core.matrices.spreading import rows_of, spreading_with

seeds = st.integers(0, 10_000)


def matrix(random, rows, columns):
    """Small whole numbers, so that there are many ties and no rounding."""
    return sparse.csr_array(
        (random.integers(1, 4, (rows, columns)) * (random.random((rows, columns)) < 0.4)).astype(np.float32)
    )


@given(seeds, st.integers(1, 4) | st.integers(1, 40))
def test_top_keeps_the_largest_and_breaks_ties_by_column(seed, count):
    random = np.random.default_rng(seed)
    left, right, skip = matrix(random, 6, 9), matrix(random, 9, 30), matrix(random, 6, 30)
    found = top(left, right, count, skip)
    for row, dense in enumerate((left @ right).toarray() * (skip.toarray() == 0)):
        expected = sorted(np.flatnonzero(dense), key=lambda column: (-dense[column], column))[:count]
        cells = slice(*found.indptr[row : row + 2])
        assert found.indices[cells][::-1].tolist() == expected
        assert found.data[cells][::-1].tolist() == dense[expected].tolist()


@given(seeds)
def test_terms_and_dots_equal_the_product(seed):
    random = np.random.default_rng(seed)
    left, right, pairs = matrix(random, 6, 9), matrix(random, 9, 12), matrix(random, 6, 12)
    rows, columns = pairs.nonzero()
    each = left.toarray()[rows] * right.toarray().T[columns]
    found = terms(left, right, pairs)
    assert found.total.tolist() == dots(left, right.T.tocsr(), pairs).tolist() == each.sum(axis=1).tolist()
    assert totals(left, right, pairs).tolist() == found.total.tolist()
    assert strongest_keys(left, right.T.tocsr(), pairs).tolist() == found.strongest.tolist()
    assert found.largest.tolist() == each.max(axis=1).tolist()
    assert found.number.tolist() == (each > 0).sum(axis=1).tolist()
    assert found.strongest.tolist() == each.argmax(axis=1).tolist()


@given(seeds)
def test_the_regression_comes_close_to_the_exact_one(seed):
    vectors, penalty = unit_rows(matrix(np.random.default_rng(seed), 8, 20)), 3
    near, dense = neighbours(vectors, 5), vectors.toarray()
    weights = regress_on_neighbours(vectors, near, penalty).toarray()
    for row in range(8):
        if len(others := near[[row]].indices):
            design = np.vstack([dense[others].T, np.sqrt(penalty) * np.eye(len(others))])
            exact, _ = nnls(design, np.append(dense[row], np.zeros(len(others))))
            assert weights[row, others] == pytest.approx(exact, abs=2e-3)


def test_a_search_and_a_regression_are_the_same_in_shards_that_were_sent_elsewhere():
    def in_shards(work):
        shards = (range(start, min(start + 1024, work.rows)) for start in range(0, work.rows, 1024))
        copies = ((pickle.loads(pickle.dumps(work)), shard) for shard in shards)
        return sparse.vstack([rows_of(copy.load(**copy.matrices), shard) for copy, shard in copies], format="csr")

    def found():
        near = neighbours(vectors, 5)
        weights = regress_on_neighbours(vectors, near, 1)
        return [array.tolist() for each in (near, weights) for array in (each.indptr, each.indices, each.data)]

    vectors = sparse.random_array((2500, 300), density=0.02, format="csr", dtype=np.float32, rng=0)
    whole = found()
    with spreading_with(in_shards):
        assert found() == whole
    assert all(whole)


@pytest.mark.parametrize("rows", [range(0), range(5, 70_000), range(65_536)])
def test_rows_come_whole_and_in_order_however_many_there_are(rows):
    whole = matrix(np.random.default_rng(0), 70_000, 3)
    found = rows_of(lambda block: whole[block], rows)
    assert np.array_equal(found.toarray(), whole.toarray()[rows.start : rows.stop])
