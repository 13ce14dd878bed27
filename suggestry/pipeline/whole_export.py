"""Every user's list, for an export: those that a release stores, and the others made now."""

import time

import numpy as np
import polars as pl

from suggestry.bundle.release import Release
from suggestry.core.arrays import NO_ITEMS, Indices
from suggestry.core.matrices.blas import one_blas_thread
from suggestry.core.matrices.rows import in_blocks, places
from suggestry.data.cuts import SERVE
from suggestry.models.base import DEPTH
from suggestry.pipeline.build import Build
from suggestry.pipeline.loading import load_snapshot
from suggestry.pipeline.samples import Preview
from suggestry.pipeline.steps.ranked_lists import load_list_maker
from suggestry.recommend.paging import fill_page
from suggestry.recommend.query import Query
from suggestry.recommend.scoring import rank
from suggestry.recommend.sources.charts import filling
from suggestry.releases import export
from suggestry.site.home import Home
from suggestry.storage.artifacts.nodes import RANKED
from suggestry.storage.artifacts.planner import fingerprint
from suggestry.storage.artifacts.results import Result


def recommendations(home: Home, candidate: str | None = None) -> pl.DataFrame:
    """As `export.recommendations`, for every user, and without the items that no list may show now.

    Someone with no stored list gets the one that the build would have made. Once a later build or an erasure has
    replaced its models, they get what the release would have served them when it was new, scored by 1 / rank.
    """
    if not (manifest := export.manifest_of(home, candidate)).facts.get("users_without_a_list"):
        return export.without_withheld(home, manifest, export.of_users(home, export.stored_lists(home, manifest)))
    with home.lock():  # This may take minutes, in which neither an erasure nor pruning may change the files.
        manifest = export.manifest_of(home, candidate)
        return export.without_withheld(home, manifest, _with_the_others(home, manifest))


def _with_the_others(home: Home, manifest: Result) -> pl.DataFrame:
    stored = export.stored_lists(home, manifest)
    everyone, listed = (home.lake.read(manifest.parts[name])["user_id"] for name in ("people", "lists"))
    others = everyone.filter(~everyone.is_in(listed.implode()) & (everyone != ""))
    build = Build(home)
    made = _as_built(build, others) if _has_models_of(build, manifest) else _as_served(home, manifest, others)
    return export.of_users(home, stored.merge_sorted(made.cast(stored.schema), "user_id"))


def _has_models_of(build: Build, manifest: Result) -> bool:
    """Whether the lake, the code and the settings are still those that ranked its lists."""
    task, records = build.tasks[RANKED], build.records
    return all(
        node in records and records[node].result.hash == manifest.facts["versions"].get(str(node))
        for node in (RANKED, *task.upstream)
    ) and records[RANKED].fingerprint == fingerprint(task, records)


def _as_built(build: Build, user_ids: pl.Series) -> pl.DataFrame:
    task = build.tasks[RANKED]
    inputs = build.inputs([RANKED, *task.upstream])
    snapshot = load_snapshot(inputs, SERVE)
    with one_blas_thread():
        lists_of = load_list_maker(inputs, **task.step.keywords)
        users = snapshot.user_numbers(user_ids).to_numpy()
        lists = in_blocks(lambda block: lists_of(block).select("user", "item", "rank", "score"), users)
    return snapshot.with_ids(pl.concat(lists))


def _as_served(home: Home, manifest: Result, user_ids: pl.Series) -> pl.DataFrame:
    release = Release(home.lake, manifest)
    preview = Preview(home, release, release.now or time.time())

    def list_of(user_id: str) -> Indices:
        request = preview.request(Query(limit=DEPTH, user_id=user_id))
        rows, _ = fill_page(request, rank([request])[0], filling(request), repeats_titles=True)
        return np.array([item for item, _, _ in rows], np.int32)

    lists = list(map(list_of, user_ids))
    owners = np.arange(len(lists)).repeat([len(each) for each in lists])
    item_ids = pl.Series(release.parts["items"]["item_id"]).gather(np.concatenate([NO_ITEMS, *lists]))
    ranks = places(owners) + 1
    return pl.DataFrame({"user_id": user_ids.gather(owners), "item_id": item_ids, "rank": ranks, "score": 1 / ranks})
