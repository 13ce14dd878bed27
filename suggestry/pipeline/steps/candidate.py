"""The ranked lists -> a candidate for release."""

from dataclasses import replace
from typing import Any

from suggestry.bundle.manifests import FORMAT
from suggestry.bundle.part import Contents
from suggestry.bundle.parts import BuiltTables
from suggestry.bundle.settings import OnlineSettings
from suggestry.data.cuts import SERVE
from suggestry.models.base import ChosenModel
from suggestry.pipeline.loading import forget_snapshot, with_embeddings
from suggestry.pipeline.sources import load_provided
from suggestry.ranking.click_model import ClickModel
from suggestry.ranking.rankers import Network
from suggestry.storage.artifacts.nodes import EVALUATION, LIVE_RANKER, RANKED, SEARCH, SNAPSHOTS, WHO_TO_FOLLOW, Node
from suggestry.storage.artifacts.results import Inputs, Output


def assemble(inputs: Inputs, *, models: dict[str, ChosenModel], online: dict[str, Any]) -> Output:
    provided = load_provided(inputs, SERVE, models)
    # Packing needs the memory of the matrices that the snapshot has cached, so it gets a copy without them.
    snapshot = replace(provided.snapshot)
    forget_snapshot()
    discount, middle = inputs.results[RANKED].facts["discount"], snapshot.summary["middle_rating"].item()
    ranker, click_model = inputs.read(LIVE_RANKER).row(0)
    unlisted = inputs.results[Node(SNAPSHOTS, SERVE)].facts.get("unlisted")
    half_life = inputs.results[LIVE_RANKER].facts["served"]["half_life_minutes"]
    settings = OnlineSettings(
        **online,
        discount=discount,
        middle_rating=middle,
        ranker=ranker and Network.model_validate_json(ranker),
        click_model=ClickModel.model_validate_json(click_model),
        most_read_minutes=half_life,
        only_listed=unlisted is not None,
    )
    contents = Contents(
        snapshot,
        inputs.read_shards(RANKED, "lists"),
        provided.charts,
        provided.neighbours,
        settings,
        provided.ties,
        search=inputs.read(SEARCH),
        suggested_users=inputs.read_shards(WHO_TO_FOLLOW, "lists"),
        similar_users=inputs.read_shards(WHO_TO_FOLLOW, "similar"),
        embedded=with_embeddings(snapshot.catalogue, inputs, SERVE),
    )
    fitted = {
        node.asset: result.hash
        for node, result in inputs.results.items()
        if node.partition == SERVE or node == WHO_TO_FOLLOW
    }
    # The gate needs verdicts on exactly these versions, even if the models have been computed again since.
    made_from = {SNAPSHOTS: fitted.pop(SNAPSHOTS), EVALUATION.asset: inputs.results[EVALUATION].hash, "models": fitted}
    now = snapshot.now
    facts = {"format": FORMAT, "now": now and now.isoformat(), "made_from": made_from, "unlisted": unlisted}
    return Output(
        BuiltTables(contents, ".arrow"),
        facts | {"users_without_a_list": inputs.results[RANKED].facts["users_without_a_list"]},
        {"search": inputs.results[SEARCH].main.hash},
    )
