"""How assets are partitioned."""

import dagster as dg

from suggestry.pipeline.build import Build
from suggestry.pipeline.graph import BY_DAY
from suggestry.storage.artifacts.nodes import EXAMPLES, IMPRESSION_EXAMPLES, READ_EXAMPLES, SNAPSHOTS, Node, raw

DAYS = dg.DynamicPartitionsDefinition(name="days")
"""The UTC days that have events, plus `sparse` and `undated`. They are dynamic, since a log may be old or have gaps."""

CUTS = dg.DynamicPartitionsDefinition(name="cuts")
"""`serve`, `eval`, and the ranker's training cuts."""

TRAINING_CUTS = dg.DynamicPartitionsDefinition(name="training_cuts")
"""The cuts that give the ranker examples: all but `serve` and `replay`."""

PERIODS = dg.DynamicPartitionsDefinition(name="periods")
"""The cuts that hold out a period, whose replay gives the live ranker examples. A log with no times has `eval`."""

_OF_EXAMPLES = {EXAMPLES: TRAINING_CUTS, READ_EXAMPLES: PERIODS, IMPRESSION_EXAMPLES: PERIODS}
_LISTED_BY = {"days": raw("events"), "cuts": SNAPSHOTS, "training_cuts": EXAMPLES, "periods": READ_EXAMPLES}


def partitions_of(node: Node) -> dg.DynamicPartitionsDefinition | None:
    if not node.partition:
        return None
    return DAYS if node.asset in BY_DAY else _OF_EXAMPLES.get(node.asset, CUTS)


def add_partitions(instance: dg.DagsterInstance, build: Build) -> None:
    for name, asset in _LISTED_BY.items():
        known = set(instance.get_dynamic_partitions(name))
        if new := [key for key in build.partitions(asset) if key not in known]:
            instance.add_dynamic_partitions(name, new)


def update_partitions(instance: dg.DagsterInstance, build: Build) -> None:
    """Add the build's partitions and delete the others. A backfill must only add, or it could delete its own."""
    add_partitions(instance, build)
    for name, asset in _LISTED_BY.items():
        for key in set(instance.get_dynamic_partitions(name)).difference(build.partitions(asset)):
            instance.delete_dynamic_partition(name, key)
