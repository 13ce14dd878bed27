"""The routes on which an experiment's variants can differ. Counting any other would only dilute the lift."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from suggestry.analytics.experiments.definition import Experiment, Variant
from suggestry.recommend.routes import MOST_READ, RECOMMENDATIONS, VISIT
from suggestry.recommend.rules.actions import Boost
from suggestry.recommend.stages import Route

_VISIT_SETTINGS = ("goal", "relatedness", "dithering", "discounting", "visit_minutes")
"""The settings that also affect a visit's lists. The others affect only a user's recommendations."""


@dataclass(frozen=True, slots=True)
class Differences:
    routes: frozenset[str]
    in_boosts: bool
    everywhere: bool

    @classmethod
    def of(cls, experiment: Experiment) -> Self:
        """If all variants are alike, the experiment is an A/A test, and every route counts."""
        variants, routes = list(experiment.variants.values()), set[str]()
        if _differ([each.baseline for each in variants]):
            routes |= MOST_READ.keys()
        for name in {name for each in variants for name in each.settings}:
            if _differ([each.settings.get(name, ...) for each in variants]):
                routes |= {RECOMMENDATIONS.name, VISIT.name} if name in _VISIT_SETTINGS else {RECOMMENDATIONS.name}
        in_rules = _differ([each.rules for each in variants])
        everywhere = _differ([_beyond_boosts(each) for each in variants]) or not (routes or in_rules)
        return cls(frozenset(routes), in_rules, everywhere)

    def reach(self, route: Route) -> bool:
        return self.everywhere or route.name in self.routes or (self.in_boosts and route.takes_boosts)


def _differ(values: Sequence[object]) -> bool:
    return any(each != values[0] for each in values)


def _beyond_boosts(variant: Variant) -> object:
    """The variant's rules that can affect any route. A boost with an id can, by replacing a saved rule."""
    if isinstance(variant.rules, dict):
        return variant.rules or []
    return [each for each in variant.rules if not isinstance(each, Boost)]
