"""Run the sanity checks on a model's output or on the candidate, and record their verdicts."""

from collections.abc import Iterable, Iterator

import numpy as np
import polars as pl

from suggestry.bundle.manifests import load_manifest
from suggestry.bundle.packing import unpack
from suggestry.bundle.release import Release
from suggestry.core.errors import SuggestryError
from suggestry.data.audience import gets_a_list, gets_people
from suggestry.data.cuts import SERVE
from suggestry.data.snapshot import Snapshot
from suggestry.ingest.ledger import event_files
from suggestry.pipeline.build import Build
from suggestry.pipeline.changes import recipe_of
from suggestry.pipeline.loading import load_snapshot, snapshot_in
from suggestry.pipeline.progress import report
from suggestry.ranking.list_builder import ACTIVE
from suggestry.ranking.selection import BLEND
from suggestry.releases.gate import latest_key, verdict_key
from suggestry.releases.history import History
from suggestry.releases.validation.checks import CHECKS
from suggestry.releases.validation.measures import Candidate, ListStatistics, Pairing
from suggestry.releases.validation.pairing import pair
from suggestry.releases.validation.verdicts import Measures, Verdict, check_name, load_verdicts, save_verdicts
from suggestry.site.home import Home
from suggestry.site.settings.releases import Thresholds
from suggestry.storage.artifacts.nodes import EVALUATION, SNAPSHOTS, VALIDATED, WHO_TO_FOLLOW, Node
from suggestry.storage.artifacts.results import Inputs, Result


def inspect(build: Build, asset: str, checks: Iterable[str]) -> list[Verdict]:
    home, settings = build.home, build.home.settings
    node = Node(asset) if Node(asset) in build.tasks else Node(asset, SERVE)
    report(f"Checking {node}")
    inputs = build.inputs([Node(SNAPSHOTS, SERVE), node, *([EVALUATION] if node == VALIDATED else [])])
    with home.state.read() as db:
        live = History.load(db).live
    before = {verdict.name: verdict.measures for verdict in live.verdicts} if live else {}

    if stands_aside := inputs.results[node].facts.get("stands_aside"):
        found = [Verdict(asset, name, passed=True, detail=f"The model stands aside. {stands_aside}") for name in checks]
    else:
        lists = _lists(build, inputs, node, live.release if live else None)
        found = [
            _judge(asset, name, lists, before.get(check_name(asset, name), {}), settings.checks) for name in checks
        ]

    # Verdicts are keyed by the content that was checked, so one about other data never counts for the candidate.
    content = [result.hash for result in inputs.results.values()]
    with home.state.write() as db:
        save_verdicts(db, verdict_key(asset, content, live.release if live else None, settings), found)
        save_verdicts(db, latest_key(asset, content), found)
    return found


def stored_verdicts(build: Build, model: str) -> list[Verdict]:
    """The verdicts that were last reached on a model's `serve` cut, as it is stored now."""
    nodes = Node(SNAPSHOTS, SERVE), Node(model, SERVE)
    content = [build.records[node].result.hash for node in nodes if node in build.records]
    with build.home.state.read() as db:
        return list(load_verdicts(db, latest_key(model, content)).values())


def _judge(asset: str, name: str, lists: ListStatistics, live: Measures, limits: Thresholds) -> Verdict:
    check = CHECKS[name]
    passed, detail, measures, warns = check.judge(lists, live, limits)
    detail = detail if passed or warns else f"{detail} {check.advice}"
    return Verdict(asset, name, passed, detail, check.waivable, measures, warns=warns)


def _lists(build: Build, inputs: Inputs, node: Node, live: str | None) -> ListStatistics:
    snapshot = snapshot_in(inputs, node if node == WHO_TO_FOLLOW else Node(SNAPSHOTS, SERVE))
    if node == VALIDATED:
        facts, home = inputs.results[EVALUATION].facts, build.home
        with home.state.read() as db:
            files = event_files(db)
        candidate = Candidate(
            snapshot,
            facts["headline"],
            facts.get("served", {}),
            follows_reading=Release(home.lake, inputs.results[node]).settings.live.enabled,
            pairing=_beside_live(home, inputs.results[node], live, snapshot) if live else None,
            recipe=recipe_of(build.records),
            files=files,
            is_blended=facts["chosen"][ACTIVE] == BLEND,
        )
        return ListStatistics(_served(inputs, snapshot), snapshot, snapshot.available, candidate, gets_a_list(snapshot))
    if node == WHO_TO_FOLLOW:
        shards, audience = inputs.read_shards(node, "lists"), gets_people(load_snapshot(inputs, SERVE))
    else:
        shards, audience = iter([inputs.read(node)]), np.zeros(snapshot.shape[0], np.bool_)
        audience[inputs.read(Node(SNAPSHOTS, SERVE), "audience")["user"].to_numpy()] = True
    has_capacity = (
        "capacity" in inputs.results[node].parts
    )  # Only steady models store it, and only their checks read it.
    capacity = inputs.read(node, "capacity")["capacity"].to_numpy() if has_capacity else snapshot.available
    return ListStatistics(shards, snapshot, capacity, audience=audience)


def _beside_live(home: Home, candidate: Result, live: str, snapshot: Snapshot) -> Pairing | None:
    try:
        with home.state.read() as db:
            released = Release(home.lake, load_manifest(db, live))
    except SuggestryError:  # A damaged release must not stop its replacement. Its verdicts still have its figures.
        return None
    return pair(Release(home.lake, candidate), released, snapshot)


def _served(inputs: Inputs, snapshot: Snapshot) -> Iterator[pl.DataFrame]:
    """The candidate's own lists, matched to the snapshot by id."""
    lists = inputs.read(VALIDATED, "lists")
    lists = lists.select(snapshot.user_numbers(lists["user_id"]), "items", "scores")
    items = snapshot.item_numbers(inputs.read(VALIDATED, "items")["item_id"]).to_frame("item_id")
    return (unpack(some, items).rename({"item_id": "item"}) for some in lists.iter_slices())
