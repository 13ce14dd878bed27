"""Each cut's models and labels -> examples -> the rankers that serve."""

import polars as pl

from suggestry.data.cuts import EVAL
from suggestry.evaluation.curves import curves
from suggestry.matrices.blas import one_blas_thread
from suggestry.models.base import ChosenModel
from suggestry.pipeline.inputs import Inputs, Output
from suggestry.pipeline.nodes import EXAMPLES, SNAPSHOTS, Node
from suggestry.pipeline.sources import load_sources
from suggestry.ranking.contest import Contest, Examples, choose, feature_weights
from suggestry.ranking.examples import list_examples, matched_examples
from suggestry.ranking.lists import Lister
from suggestry.ranking.rules import RuleSettings
from suggestry.ranking.segments import segments_of

_TRIAL_USERS = 5_000


def gather_examples(inputs: Inputs, *, models: dict[str, ChosenModel]) -> Output:
    (cut,) = {node.partition for node in inputs.results}
    sources, labels = load_sources(inputs, cut, models), inputs.read(Node(SNAPSHOTS, cut), "labels")
    return Output({"lists.arrow": list_examples(sources, labels), "matched.arrow": matched_examples(sources, labels)})


@one_blas_thread()
def hold_contest(inputs: Inputs, *, models: dict[str, ChosenModel], rules: RuleSettings) -> Output:
    """Train on the training cuts, try on `eval`, and train the winners again with `eval`'s examples too."""
    examples = {
        node.partition: Examples(inputs.read(node, "lists"), inputs.read(node, "matched"))
        for node in inputs.results
        if node.asset == EXAMPLES
    }
    sources, labels = load_sources(inputs, EVAL, models), inputs.read(Node(SNAPSHOTS, EVAL), "labels")
    users = labels["user"].unique().sort()
    users = users.sample(min(len(users), _TRIAL_USERS), seed=0).sort()
    labels, segments = labels.filter(pl.col("user").is_in(users.implode())), segments_of(sources.snapshot)

    contest = Contest({name: chosen.model.weight for name, chosen in models.items()}, sources.snapshot)
    rankers = contest.fit([each for cut, each in examples.items() if cut != EVAL])
    trials, pool = Lister(sources, rules).trial(users.to_numpy(), rankers)
    chosen = choose(trials, labels, segments)
    winners = contest.fit(list(examples.values()), only=set(chosen.values()))

    shipped = [(segment, name, winners[name].model_dump_json()) for segment, name in chosen.items()]
    final = [trials[name].filter(segments.gather(trials[name]["user"]) == segment) for segment, name in chosen.items()]
    parts = {
        "rankers": pl.DataFrame(shipped, ["segment", "name", "ranker"], orient="row"),
        "trials": pl.concat(lists.select("user", "item", "rank", name=pl.lit(name)) for name, lists in trials.items()),
        "final": pl.concat(final).select("user", "item", "rank"),
        "labels": labels,
        "curves": curves(pool, labels),
        "weights": feature_weights(rankers),
    }
    return Output({f"{name}.parquet": rows for name, rows in parts.items()}, {"chosen": chosen, "tried": list(rankers)})
