import numpy as np
import polars as pl
import pytest

from suggestry.bundle.packing import pack


@pytest.mark.parametrize("users_in_shard", [1, 7, 100])
def test_packed_lists_hold_their_rows_however_they_were_sharded(users_in_shard):
    random, size = np.random.default_rng(0), 500
    rows = pl.DataFrame(
        {
            "user": np.arange(size) // 5,
            "item": random.integers(50, size=size),
            "score": random.random(size),
            "source": random.choice(["ease", "content"], size),
            "reason": "read_together",
            "evidence": [f"Title {each}" if each else None for each in random.integers(200, size=size) // 4],
        }
    )
    reasons, (lists,) = pack(user=rows.iter_slices(5 * users_in_shard))

    flat = lists.explode("reasons", "items", "scores", empty_as_null=False)
    assert flat.select("user", "items", "scores").hstack(reasons[flat["reasons"]]).rows() == rows.rows()
    assert reasons.equals(reasons.unique().sort(pl.all()))
