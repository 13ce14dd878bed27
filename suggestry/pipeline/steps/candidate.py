"""The ranked lists -> a candidate for release."""

from suggestry.data.cuts import SERVE
from suggestry.pipeline.inputs import Inputs, Output
from suggestry.pipeline.loading import load_learned, load_snapshot
from suggestry.pipeline.nodes import EVALUATION, RANKED, SNAPSHOTS, Node
from suggestry.ranking.rules import RuleSettings
from suggestry.releases.online import ClientSettings, OnlineSettings
from suggestry.releases.packing import pack


def assemble(inputs: Inputs, *, rules: RuleSettings, clients: dict[str, ClientSettings]) -> Output:
    snapshot, similar = load_snapshot(inputs, SERVE), load_learned(inputs, Node("similar_items", SERVE))["neighbours"]
    online = OnlineSettings(rules=rules, discount=inputs.results[RANKED].facts["discount"], clients=clients)
    parts = pack(inputs.read(RANKED), snapshot, similar, online)
    models = {node.asset: result.hash for node, result in inputs.results.items() if node.partition == SERVE}
    # The gate looks for verdicts on exactly these, whatever has been computed since.
    made_from = {SNAPSHOTS: models.pop(SNAPSHOTS), EVALUATION.asset: inputs.results[EVALUATION].hash, "models": models}
    facts = {"now": snapshot.now and snapshot.now.isoformat(), "made_from": made_from}
    return Output({f"{name}.arrow": frame for name, frame in parts.items()}, facts)
