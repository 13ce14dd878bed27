"""The models that a build runs."""

import pkgutil
import re
from typing import Any

from suggestry.core.section import unknown
from suggestry.models.base import ChosenModel, Model

BUILT_IN = {
    "user_cf": "suggestry.models.user_cf:UserCF",
    "ease": "suggestry.models.ease:Ease",
    "hybrid": "suggestry.models.hybrid:Hybrid",
    "similar_items": "suggestry.models.similar_items:SimilarItems",
    "content": "suggestry.models.content:Content",
    "semantic": "suggestry.models.semantic:Semantic",
    "likelihood": "suggestry.models.likelihood:Likelihood",
    "real_graph": "suggestry.models.real_graph:RealGraph",
    "circle_of_trust": "suggestry.models.circle_of_trust:CircleOfTrust",
    "trending": "suggestry.models.trending:Trending",
    "most_read": "suggestry.models.most_read:MostRead",
    "popular": "suggestry.models.popular:Popular",
}
_RESERVED = (
    "raw_|filtered_|embeddings$|snapshots|search_|who_|live_|click_|training_|rank|evaluation|validated_|published_"
)
"""The prefixes of the other assets' names, which a model's name must not start with."""


def choose_model(name: str, table: dict[str, Any]) -> ChosenModel:
    """The model that a `[models.<name>]` table describes: a built-in one, or the one at its `import_path`."""
    path = table.get("import_path", BUILT_IN.get(name))
    if path is None:
        raise ValueError(f"{unknown('model', name, list(BUILT_IN))}. A model of your own needs an import_path")
    if not re.fullmatch(rf"(?!{_RESERVED})[a-z][a-z0-9_]*", name):
        raise ValueError(f"{name!r} cannot name a model: use a-z, 0-9 and _, and do not start with {_RESERVED}")
    try:
        model = pkgutil.resolve_name(path)
    except Exception as error:  # Importing runs the user's code.
        raise ValueError(f"cannot import {path!r}: {error!r}") from error
    if not (isinstance(model, type) and issubclass(model, Model)):
        raise ValueError(f"{path!r} is not a subclass of suggestry.models.base.Model")
    own = {key: value for key, value in table.items() if key not in ("import_path", "enabled")}
    return ChosenModel(model, model.Settings.model_validate(own))
