"""Run the sanity checks on a model's output or on the candidate, and record their verdicts."""

from collections.abc import Iterable

from suggestry.pipeline.build import Build
from suggestry.pipeline.inputs import Inputs
from suggestry.pipeline.nodes import SERVE, VALIDATED, Node
from suggestry.pipeline.snapshots import RatingScale, hash_snapshot, load_snapshot
from suggestry.releases.gate import verdict_key
from suggestry.releases.history import History
from suggestry.releases.measures import Lists
from suggestry.releases.packing import unpack
from suggestry.releases.sanity import CHECKS
from suggestry.releases.verdicts import Verdict, check_name, save_verdicts


def inspect(build: Build, asset: str, checks: Iterable[str]) -> list[Verdict]:
    home, settings = build.home, build.home.settings
    node = VALIDATED if asset == VALIDATED.asset else Node(asset, SERVE)
    data = [each for each in build.tasks[VALIDATED].upstream if each.asset.startswith("filtered_")]
    inputs = build.inputs([node, *data])
    with home.state.read() as db:
        live = History.load(db).live
    before = {verdict.name: verdict.measures for verdict in live.verdicts} if live else {}

    lists = _lists(inputs, node, settings.events.rating_scale)
    stands_aside = inputs.results[node].facts.get("stands_aside")
    found = []
    for name in checks:
        check = CHECKS[name]
        if stands_aside:
            found.append(Verdict(asset, name, passed=True, detail=f"The model stands aside. {stands_aside}"))
            continue
        passed, detail, measures = check.judge(lists, before.get(check_name(asset, name), {}), settings.checks)
        found.append(
            Verdict(asset, name, passed, detail if passed else f"{detail} {check.advice}", check.waivable, measures)
        )

    # Keyed by what was really read, so a verdict against other data than the candidate's never counts for it.
    content = (inputs.results[node].hash, hash_snapshot(inputs, settings.events.rating_scale))
    with home.state.write() as db:
        save_verdicts(db, verdict_key(asset, content, live.release if live else None, settings), found)
    return found


def _lists(inputs: Inputs, node: Node, rating_scale: RatingScale) -> Lists:
    snapshot = load_snapshot(inputs, rating_scale)
    if node != VALIDATED:
        return Lists(inputs.read(node), snapshot, inputs.read(node, "capacity"), final=False)
    rows = unpack(inputs.read(node, "lists"), inputs.read(node, "items"))
    return Lists(rows, snapshot, snapshot.user_ids.to_frame().with_columns(capacity=snapshot.available))
