"""`user_cf` beside sparse_dot_topn doing the same two products: 100 neighbours, then the top 100 for every user."""

from pathlib import Path

import numpy as np
import polars as pl
import typer
from scipy import sparse
from sparse_dot_topn import sp_matmul_topn

from benchmarks.timing import race
from suggestry.data.snapshot import Snapshot
from suggestry.models.user_cf import UserCF

NEIGHBOURS = DEPTH = 100


def main(events: Path) -> None:
    """EVENTS is a CSV file with `user_id` and `item_id`."""
    snapshot = Snapshot.of(events=pl.read_csv(events, infer_schema=False).select("user_id", "item_id"))
    likes, threads = sparse.csr_matrix(snapshot.likes), pl.thread_pool_size()
    weighted = likes @ sparse.diags(snapshot.likes.sum(axis=0) ** -0.25)
    lengths = np.maximum(sparse.linalg.norm(weighted, axis=1), 1e-9)
    tastes = sparse.csr_matrix(sparse.diags(1 / lengths) @ weighted, dtype=np.float32)
    readers = tastes.T.tocsr()

    def peer() -> sparse.csr_matrix:
        """Only the products: its input is ready, and it neither leaves out what was read nor finds evidence."""
        similar = sp_matmul_topn(tastes, readers, top_n=NEIGHBOURS + 1, n_threads=threads)  # Each finds itself.
        similar.data **= 2
        return sp_matmul_topn(similar, likes, top_n=DEPTH, sort=True, n_threads=threads)

    print(f"{likes.shape[0]:,} users, {likes.shape[1]:,} items, {likes.nnz:,} pairs, {threads} threads")
    ours, theirs = race(
        {"user_cf, fit included": lambda: UserCF(snapshot).candidates(depth=DEPTH), "sparse_dot_topn": peer}
    ).values()
    print(f"user_cf is {theirs / ours:.2f} times as fast (target: 1.5)")


if __name__ == "__main__":
    typer.run(main)
