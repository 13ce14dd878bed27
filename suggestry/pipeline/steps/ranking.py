"""Every model's candidates, and the rankers -> one list per user."""

from dataclasses import asdict

import numpy as np
from pydantic import TypeAdapter

from suggestry.data.cuts import SERVE
from suggestry.matrices.blas import one_blas_thread
from suggestry.models.base import ChosenModel
from suggestry.pipeline.inputs import Inputs, Output
from suggestry.pipeline.nodes import RANKER
from suggestry.pipeline.sources import load_sources
from suggestry.ranking.lists import Lister
from suggestry.ranking.rankers import Ranker
from suggestry.ranking.rules import RuleSettings


@one_blas_thread()
def rank(inputs: Inputs, *, models: dict[str, ChosenModel], rules: RuleSettings) -> Output:
    sources, parse = load_sources(inputs, SERVE, models), TypeAdapter[Ranker](Ranker).validate_json
    rankers = {segment: parse(ranker) for segment, ranker in inputs.read(RANKER)["segment", "ranker"].iter_rows()}
    lister = Lister(sources, rules)
    lists = lister.lists(np.arange(sources.snapshot.shape[0], dtype=np.int32), rankers)
    return Output({"lists.parquet": lists}, {"discount": asdict(lister.discount)})
