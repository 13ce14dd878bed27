"""What is read much more than it used to be."""

import numpy as np
import polars as pl
from pydantic import Field

from suggestry.core.arrays import Indices
from suggestry.core.section import Section
from suggestry.models.base import Features, Pairs
from suggestry.models.chart import Chart
from suggestry.models.product import keys_of


class TrendingSettings(Section):
    recent_days: float = Field(2, gt=0)
    """The period whose new readers are counted."""
    usual_days: float = Field(14, gt=0)
    """How far before the recent days the usual rate is measured."""
    min_uplift: float = Field(2, gt=0)
    """The least `(recent - usual) / sqrt(usual + 3)` that is a trend."""


class Trending(Chart[TrendingSettings]):
    """Items with an uplift in new readers against their own past.

    uplift = (recent - usual) / sqrt(usual + 3), where `usual` is what the item's earlier rate would give in as many
    days. The 3 keeps a step from no readers to two from being a trend, and a steady favourite is none either.
    """

    Settings = TrendingSettings
    steady = False
    proposals = 20
    weight = 0.1
    provides = ("charts",)

    def prepare(self) -> None:
        snapshot, settings = self.snapshot, self.settings
        item, ago = snapshot.liked["item"].to_numpy(), snapshot.days_ago(snapshot.liked["first"])
        # A log that is shorter than the window has had less time to gather readers.
        earlier_days = np.clip(np.nanmax(ago) - settings.recent_days, settings.recent_days, settings.usual_days)
        recent = np.bincount(item[ago < settings.recent_days], minlength=snapshot.shape[1])
        ever = np.bincount(item[ago < settings.recent_days + settings.usual_days], minlength=snapshot.shape[1])
        usual = (ever - recent) * settings.recent_days / earlier_days
        self._uplift = (recent - usual) / np.sqrt(usual + 3)
        self._trend = np.where(self._uplift >= settings.min_uplift, self._uplift, 0)
        self.index, self.keys = self.chart_of(self._trend), keys_of("trending")
        counts = pl.DataFrame({"recent": recent, "usual": np.rint(usual).astype(np.int64)})
        figures = pl.format(f"{{}} new readers in {settings.recent_days:g} days, up from {{}}", "recent", "usual")
        self._figures = counts.select(evidence=figures)

    def propose(self, users: Indices, depth: int) -> pl.DataFrame:
        found = super().propose(users, depth)
        return found.with_columns(self._figures[found["item"]])

    def score(self, pairs: Pairs) -> Features:
        return {"score": self._trend[pairs.item]}

    def traits(self, pairs: Pairs) -> Features:
        return {"uplift": np.arcsinh(self._uplift[pairs.item])}
