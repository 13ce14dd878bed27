"""A worker's memory and restart as visitors' posts pile up under one release, beside those with no posts. For Linux."""

import tempfile
import time

import numpy as np
import psutil  # type: ignore[import-untyped]
import typer

from benchmarks.api import import_site
from benchmarks.commands import server, suggestry
from suggestry.ingest.posts.writing import MAX_EVENTS, Batch, PostedEvent
from suggestry.site.home import Home

_ITEMS, _VIEWS_A_VISITOR = 2_000, 2


def main(step: int = 1_000_000, steps: int = 3) -> None:
    with tempfile.TemporaryDirectory() as folder:
        import_site(home := Home(folder), users=1_000, items=_ITEMS, events=20_000)
        (home.path / "suggestry.toml").write_text('[releases]\napproval = "automatic"\n')
        suggestry(home, "run")
        idle = _restart(home)
        for posts in range(0, step * steps + 1, step):
            _post(home, range(max(posts - step, 0), posts))
            _restart(home)  # It saves the checkpoint that a running worker would have.
            seconds, megabytes = _restart(home)
            print(
                f"{posts:>10,} posts: ready in {seconds:.1f} s ({seconds / idle[0]:.2f} times), "
                f"with {megabytes:,.0f} MB of its own ({megabytes / idle[1]:.2f} times)",
                flush=True,
            )


def _post(home: Home, numbers: range) -> None:
    for start in numbers[::MAX_EVENTS]:
        items = (_ITEMS * np.random.default_rng(start).random(MAX_EVENTS) ** 3).astype(int).tolist()
        rows = [
            PostedEvent(f"visitor-{number // _VIEWS_A_VISITOR}", f"10.5555/synth.{item:05}", "view", time.time())
            for number, item in enumerate(items, start)
        ]
        with home.state.write() as db:
            Batch.of(rows, {}, time.time()).write(db)


def _restart(home: Home) -> tuple[float, float]:
    start = time.perf_counter()
    with server(home, "cli", "serve") as (_, pid):
        memory = psutil.Process(pid).memory_info()
        return time.perf_counter() - start, (memory.rss - memory.shared) / 1e6


if __name__ == "__main__":
    typer.run(main)
