"""What a release was built from, as links to the very materializations, which later builds leave as they are."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import urlencode

import dagster as dg

from assets.verdicts import data_version
from suggestry.data.tables import TABLES
from suggestry.ingest.ledger import Import
from suggestry.storage.artifacts.nodes import VALIDATED, Node, filtered, raw
from suggestry.storage.artifacts.results import Result

_RAW = {filtered(table): raw(table) for table in TABLES}


def lineage(instance: dg.DagsterInstance, manifest: Result, imports: Mapping[int, Import]) -> dict[str, Any]:
    """Metadata for a release. One that was built before versions and imports were kept shows only its inputs."""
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
    """File names go in code spans, where Markdown makes nothing of them."""
    files = ", ".join("`" + re.sub(r"[`|\\\s]", " ", name) + "`" for name in each.files)
    return f"import {each.id} ({'posted to the API' if each.posted else files})"


def _links(instance: dg.DagsterInstance, versions: Mapping[Node, str]) -> Iterator[tuple[Node, str]]:
    """The latest materialization of each node that has this version, unless the history has been wiped."""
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
