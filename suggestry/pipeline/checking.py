"""Run the sanity checks on a model's output or on the candidate, and record their verdicts."""

from collections.abc import Iterable, Iterator

import polars as pl

from suggestry.artifacts.nodes import EVALUATION, SNAPSHOTS, VALIDATED, WHO_TO_FOLLOW, Node
from suggestry.artifacts.results import Inputs
from suggestry.bundle.packing import unpack
from suggestry.data.cuts import SERVE
from suggestry.data.snapshot import Snapshot
from suggestry.pipeline.build import Build
from suggestry.pipeline.loading import snapshot_in
from suggestry.pipeline.progress import report
from suggestry.releases.gate import verdict_key
from suggestry.releases.history import History
from suggestry.settings.releases import Thresholds
from suggestry.validation.checks import CHECKS
from suggestry.validation.measures import ListStatistics
from suggestry.validation.verdicts import Measures, Verdict, check_name, save_verdicts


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
        lists = _lists(inputs, node)
        found = [
            _judge(asset, name, lists, before.get(check_name(asset, name), {}), settings.checks) for name in checks
        ]

    # Keyed by what was really read, so a verdict against other data than the candidate's never counts for it.
    content = [result.hash for result in inputs.results.values()]
    with home.state.write() as db:
        save_verdicts(db, verdict_key(asset, content, live.release if live else None, settings), found)
    return found


def _judge(asset: str, name: str, lists: ListStatistics, live: Measures, limits: Thresholds) -> Verdict:
    check = CHECKS[name]
    passed, detail, measures = check.judge(lists, live, limits)
    return Verdict(asset, name, passed, detail if passed else f"{detail} {check.advice}", check.waivable, measures)


def _lists(inputs: Inputs, node: Node) -> ListStatistics:
    snapshot = snapshot_in(inputs, node if node == WHO_TO_FOLLOW else Node(SNAPSHOTS, SERVE))
    if node == VALIDATED:
        headline = inputs.results[EVALUATION].facts["headline"]
        return ListStatistics(_served(inputs, snapshot), snapshot, snapshot.available, headline)
    shards = inputs.read_shards(node, "lists" if node == WHO_TO_FOLLOW else "candidates")
    if "capacity" not in inputs.results[node].parts:  # No check of a model that is not steady asks for it.
        return ListStatistics(shards, snapshot, snapshot.available)
    return ListStatistics(shards, snapshot, inputs.read(node, "capacity")["capacity"].to_numpy())


def _served(inputs: Inputs, snapshot: Snapshot) -> Iterator[pl.DataFrame]:
    """The candidate's own lists, matched to the snapshot by id."""
    lists = inputs.read(VALIDATED, "lists")
    lists = lists.select(snapshot.user_numbers(lists["user_id"]), "items", "scores")
    items = snapshot.item_numbers(inputs.read(VALIDATED, "items")["item_id"]).to_frame("item_id")
    return (unpack(some, items).rename({"item_id": "item"}) for some in lists.iter_slices())
