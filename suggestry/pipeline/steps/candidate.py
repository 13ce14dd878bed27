"""The ranked lists -> a candidate for release."""

from suggestry.pipeline.inputs import Inputs, Output
from suggestry.pipeline.nodes import RANKED, SERVE
from suggestry.pipeline.snapshots import RatingScale, hash_snapshot, load_snapshot
from suggestry.releases.packing import pack


def assemble(inputs: Inputs, *, rating_scale: RatingScale) -> Output:
    snapshot = load_snapshot(inputs, rating_scale)
    parts = pack(inputs.read(RANKED), snapshot)
    facts = {
        "now": snapshot.now and snapshot.now.isoformat(),
        # The gate looks for verdicts on exactly these, whatever has been computed since.
        "snapshot": hash_snapshot(inputs, rating_scale),
        "models": {node.asset: result.hash for node, result in inputs.results.items() if node.partition == SERVE},
    }
    return Output({f"{name}.arrow": frame for name, frame in parts.items()}, facts)
