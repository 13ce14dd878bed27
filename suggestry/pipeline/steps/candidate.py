"""The ranked lists -> a candidate for release."""

from typing import Any

from suggestry.data.cuts import SERVE
from suggestry.models.base import ChosenModel
from suggestry.pipeline.inputs import Inputs, Output
from suggestry.pipeline.loading import load_learned
from suggestry.pipeline.nodes import EVALUATION, LIVE_MIX, RANKED, SEARCH, SNAPSHOTS, WHO_TO_FOLLOW, Node
from suggestry.pipeline.sources import load_models
from suggestry.releases.online import OnlineSettings
from suggestry.releases.packing import pack
from suggestry.releases.people import pack_people
from suggestry.social.settings import Shares


def assemble(inputs: Inputs, *, models: dict[str, ChosenModel], online: dict[str, Any]) -> Output:
    sources, similar = load_models(inputs, SERVE, models), load_learned(inputs, Node("similar_items", SERVE))
    discount, middle = inputs.results[RANKED].facts["discount"], sources.snapshot.summary["middle_rating"].item()
    shares = Shares(**inputs.results[LIVE_MIX].facts)
    unlisted = inputs.results[Node(SNAPSHOTS, SERVE)].facts.get("unlisted")
    settings = OnlineSettings(
        **online, discount=discount, middle_rating=middle, shares=shares, only_listed=unlisted is not None
    )
    parts = pack(inputs.read_shards(RANKED, "lists"), sources, similar["neighbours"], settings)
    parts["search"] = inputs.read(SEARCH)
    strengths = load_learned(inputs, Node("real_graph", SERVE)).get("strengths")
    suggested, alike = (inputs.read_shards(WHO_TO_FOLLOW, name) for name in ("lists", "similar"))
    parts |= pack_people(sources.snapshot, strengths, suggested, alike)
    fitted = {
        node.asset: result.hash
        for node, result in inputs.results.items()
        if node.partition == SERVE or node == WHO_TO_FOLLOW
    }
    # The gate looks for verdicts on exactly these, whatever has been computed since.
    made_from = {SNAPSHOTS: fitted.pop(SNAPSHOTS), EVALUATION.asset: inputs.results[EVALUATION].hash, "models": fitted}
    now = sources.snapshot.now
    return Output(
        {f"{name}.arrow": frame for name, frame in parts.items()},
        {"now": now and now.isoformat(), "made_from": made_from, "unlisted": unlisted},
        {"search": inputs.results[SEARCH].main.hash},
    )
