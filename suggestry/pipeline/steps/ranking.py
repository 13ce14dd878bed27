"""Every model's candidates -> one list per user."""

from suggestry.pipeline.inputs import Inputs, Output
from suggestry.ranking.blend import blend


def rank(inputs: Inputs, *, personal: list[str]) -> Output:
    candidates = {node.asset: inputs.read(node) for node in inputs.results}
    return Output({"lists.parquet": blend(candidates, personal)})
