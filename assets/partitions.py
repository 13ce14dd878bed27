"""How assets are partitioned."""

import dagster as dg

from suggestry.pipeline.nodes import SERVE

DAYS = dg.DynamicPartitionsDefinition(name="days")
"""Each UTC day that has events, and `undated`. Dynamic, because a log may be old, sparse or without times."""

CUTS = dg.StaticPartitionsDefinition([SERVE])


def set_days(instance: dg.DagsterInstance, days: list[str]) -> None:
    known = set(instance.get_dynamic_partitions("days"))
    if new := [day for day in days if day not in known]:
        instance.add_dynamic_partitions("days", new)
    for day in known.difference(days):
        instance.delete_dynamic_partition("days", day)
