"""The live release as an asset: the job that publishes it, and links to what it was built from."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import urlencode

import dagster as dg

from assets.descriptions import LISTS
from assets.metadata import DATA_VERSION, columns, result_metadata
from assets.verdicts import data_version
from resources.home import HomeResource
from suggestry.data.tables import TABLES
from suggestry.ingest.ledger import Import, list_imports
from suggestry.pipeline.notices import announce
from suggestry.releases.gate import Status, gate_state
from suggestry.releases.publishing import publish
from suggestry.storage.artifacts.nodes import PUBLISHED, VALIDATED, Node, filtered, raw
from suggestry.storage.artifacts.results import Result

_RAW = {filtered(table): raw(table) for table in TABLES}

# It has no Materialize button, so that "Materialize all" ends at the gate. Dagster fails a backfill
# that skips an asset.
published_release = dg.AssetSpec(
    PUBLISHED.asset,
    description="The release that the API serves: one row per user's list. Approving a candidate updates it.",
    group_name="release",
    kinds={"arrow"},
    deps=[VALIDATED.asset],
    metadata=columns(LISTS, {column: [(VALIDATED.asset, column)] for column in LISTS}),
)


@dg.op
def make_live(context: dg.OpExecutionContext, home: HomeResource) -> None:
    with home.open() as opened:
        with opened.state.read() as db:
            current, imports = gate_state(db, opened.settings), {each.id: each for each in list_imports(db)}
        if current.status is Status.AWAITING_APPROVAL:
            context.log.info(f"Nothing was published. {current.summary}")
            return
        live = publish(opened)
        announce(opened)
    shown = {"release": live.candidate, **_lineage(context.instance, live.manifest, imports)}
    shown |= result_metadata(published_release.metadata, live.manifest)
    context.log_event(dg.AssetMaterialization(PUBLISHED.asset, metadata=shown, tags={DATA_VERSION: live.manifest.hash}))


@dg.job(name="publish")
def publish_job() -> None:
    """Makes the current candidate live, if it has passed every check and is approved."""
    make_live()


def show_rollback(instance: dg.DagsterInstance, live: str, withdrawn: str) -> None:
    """Show the release that a rollback has made live again, with the lineage that it was published with."""
    events = (
        each.asset_materialization for each in instance.fetch_materializations(published_release.key, 1000).records
    )
    earlier = next(
        (each for each in events if each and each.metadata.get("release") == dg.MetadataValue.text(live)), None
    )
    shown: dict[str, Any] = {**(earlier.metadata if earlier else {}), "release": live, "withdrawn": withdrawn}
    instance.report_runless_asset_event(
        dg.AssetMaterialization(PUBLISHED.asset, "A rollback.", shown, tags=earlier.tags if earlier else None)
    )


def _lineage(instance: dg.DagsterInstance, manifest: Result, imports: Mapping[int, Import]) -> dict[str, Any]:
    """Links to the materializations that a release was built from. An old manifest records only its inputs."""
    facts = manifest.facts
    data = {_node(name): version for name, version in facts.get("inputs", {}).items()}
    versions = {_node(name): version for name, version in facts.get("versions", {}).items()}
    links = dict(_links(instance, {**versions, **data, VALIDATED: manifest.hash}))

    def link(node: Node) -> str:
        return f"[`{node}`]({links[node]})" if node in links else f"`{node}`"

    def source(node: Node) -> str:
        raw_node = Node(_RAW[node.asset], node.partition)
        numbers = facts.get("imports", {}).get(str(raw_node), [])
        return f"{link(raw_node)} | {'; '.join(_describe(imports[number]) for number in numbers)}"

    days = [f"| {link(node)} | `{version[:12]}` | {source(node)} |" for node, version in sorted(data.items())]
    models = [f"| {link(node)} | `{version[:12]}` |" for node, version in versions.items() if _is_built(node)]
    urls = {"candidate": links.get(VALIDATED), "build run": facts.get("run") and f"/runs/{facts['run']}"}
    return {
        **{name: dg.MetadataValue.url(url) for name, url in urls.items() if url},
        "built from data": dg.MetadataValue.md("\n".join(["| Data | Version | Raw | Imports |", "|-|-|-|-|", *days])),
        "built from models": dg.MetadataValue.md("\n".join(["| Asset | Version |", "|-|-|", *models])),
    }


def _node(name: str) -> Node:
    return Node(*name.removesuffix("]").split("["))


def _is_built(node: Node) -> bool:
    return node.asset not in (*_RAW, *_RAW.values())


def _describe(each: Import) -> str:
    """An import in Markdown. File names go in code spans, so that they stay text."""
    files = ", ".join("`" + re.sub(r"[`|\\\s]", " ", name) + "`" for name in each.files)
    return f"import {each.id} ({'posted to the API' if each.posted else files})"


def _links(instance: dg.DagsterInstance, versions: Mapping[Node, str]) -> Iterator[tuple[Node, str]]:
    """The URL of each node's latest materialization with the given version, where Dagster still has one."""
    sought: dict[str, set[tuple[str, str | None]]] = defaultdict(set)
    for node, version in versions.items():
        sought[node.asset].add((node.partition, version))
    for asset, left in sought.items():
        cursor, has_more = None, True
        while left and has_more:
            records, cursor, has_more = instance.fetch_materializations(dg.AssetKey(asset), limit=200, cursor=cursor)
            for record in records:
                if (found := (record.partition_key or "", data_version(record))) in left:
                    left.remove(found)
                    moment = int(record.timestamp * 1000)
                    query = {"view": "events", "time": moment, "asOf": moment}
                    query |= {"partitions[]": found[0]} if found[0] else {}  # Days may share a millisecond.
                    yield Node(asset, found[0]), f"/assets/{asset}?{urlencode(query)}"
