"""A whole `run`, evaluation included, beside one fit of `implicit`'s ALS with 256 factors."""

import resource
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
import typer
from implicit.als import AlternatingLeastSquares
from scipy import sparse

from benchmarks.commands import suggestry
from suggestry.core.matrices.blas import one_blas_thread
from suggestry.data.snapshot import Snapshot
from suggestry.site.home import Home


def main(events: Path) -> None:
    """EVENTS is a CSV file with `user_id` and `item_id`."""
    with tempfile.TemporaryDirectory() as home:
        suggestry(Home(home), "import", "events", events)
        start = time.perf_counter()
        suggestry(Home(home), "run")
    ours, peak = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 2**20

    likes = sparse.csr_matrix(Snapshot.of(events=pl.read_csv(events, infer_schema=False)).likes)
    with one_blas_thread():
        start = time.perf_counter()
        model = AlternatingLeastSquares(factors=256, regularization=10, alpha=20, random_state=0)
        model.fit(likes, show_progress=False)
        model.recommend(np.arange(likes.shape[0], dtype=np.int32), likes, N=20)
        peer = time.perf_counter() - start
    print(f"run: {ours:.1f} s, {peak:.1f} GB; ALS: {peer:.1f} s; ratio {ours / peer:.2f} (target: at most 5, in 4 GB)")


if __name__ == "__main__":
    typer.run(main)
