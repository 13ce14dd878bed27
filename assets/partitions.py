"""How assets are partitioned."""

import dagster as dg

from suggestry.artifacts.nodes import SNAPSHOTS, raw
from suggestry.pipeline.build import Build

DAYS = dg.DynamicPartitionsDefinition(name="days")
"""Each UTC day that has events, `sparse` and `undated`. Dynamic, because a log may be old, or have gaps or no times."""

CUTS = dg.DynamicPartitionsDefinition(name="cuts")
"""`serve`, `eval`, and the ranker's training cuts."""


def update_partitions(instance: dg.DagsterInstance, build: Build) -> None:
    for name, asset in (("days", raw("events")), ("cuts", SNAPSHOTS)):
        keys, known = build.partitions(asset), set(instance.get_dynamic_partitions(name))
        if new := [key for key in keys if key not in known]:
            instance.add_dynamic_partitions(name, new)
        for key in known.difference(keys):
            instance.delete_dynamic_partition(name, key)
