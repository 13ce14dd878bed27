"""The stored lists, the charts, and the reasons that both refer to by number."""

import json
from typing import NamedTuple

import msgspec
import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from suggestry.bundle.columns import IdColumn, ListColumn, indexed
from suggestry.bundle.packing import pack
from suggestry.bundle.part import Changes, Contents, Part, ReadTable, Tables
from suggestry.core.arrays import Indices
from suggestry.data.snapshot import Snapshot
from suggestry.models.reasons import ABOUT_AN_ITEM

StoredReason = tuple[str, str | None, str | None, int]
"""(source, kind of reason, evidence as text, evidence as an item's number). The number is -1 if there is no item."""
decode_reason = msgspec.json.Decoder(StoredReason).decode
_NO_REASON = '["",null,"",-1]'


class StoredList(NamedTuple):
    """Item numbers, best first, with their scores and the numbers of their reasons."""

    items: Indices
    scores: NDArray[np.float32]
    reasons: NDArray[np.uint32]


class ListIndex:
    """A table that has a list for each id."""

    def __init__(self, table: pa.Table) -> None:
        self.ids = IdColumn(table)
        self._items, self._scores, self._reasons = (ListColumn(table[name]) for name in StoredList._fields)

    def get(self, name: str) -> StoredList | None:
        row = self.ids.find(name)
        return None if row is None else StoredList(self._items[row], self._scores[row], self._reasons[row])


def _build(contents: Contents) -> list[pl.DataFrame]:
    snapshot, charts = contents.snapshot, contents.charts.sort("chart", maintain_order=True)
    reasons, (by_chart, by_user) = pack(chart=[charts], user=contents.lists)
    by_id = by_user.select(snapshot.user_ids.gather(by_user["user"]), pl.exclude("user"))
    return [indexed(by_id), indexed(by_chart), _reasons(reasons, snapshot)]


def _reasons(reasons: pl.DataFrame, snapshot: Snapshot) -> pl.DataFrame:
    """Encode each reason as the JSON of a `StoredReason`, so that a request needs only one look-up."""
    about_an_item = reasons["reason"].is_in(list(ABOUT_AN_ITEM)).fill_null(False)
    items = snapshot.item_numbers(reasons["evidence"]).set(~about_an_item, None).fill_null(-1)
    rows = zip(reasons["source"], reasons["reason"], reasons["evidence"].set(about_an_item, None), items, strict=True)
    return pl.DataFrame({"why": [_encode(each) for each in rows]}, {"why": pl.String})


def _erase(read: ReadTable, user_ids: list[str]) -> Changes:
    """Remove the users' lists, and their ids from the `tie` reasons that name them as an item's author.

    A reason that only they had is blanked too, since it may quote an interest they typed.
    """
    erased, before = pl.col("user_id").is_in(user_ids), read("reasons")
    ties, ids = map(decode_reason, before["why"].filter(before["why"].str.contains('"tie"'))), set(user_ids)
    naming_them = [tie for tie in ties if tie[1] == "tie" and tie[2] in ids]
    anonymous = {_encode(tie): _encode((*tie[:2], None, tie[3])) for tie in naming_them}
    reasons = before.with_columns(pl.col("why").replace(anonymous))
    if (theirs := (lists := read("lists")).filter(erased)).height:
        yield "lists", indexed(lists := lists.remove(erased))
        gone, *kept = (each["reasons"].explode().drop_nulls().unique() for each in (theirs, lists, read("charts")))
        unused = pl.int_range(pl.len()).is_in(np.setdiff1d(gone, pl.concat(kept)).tolist())
        reasons = reasons.with_columns(why=pl.when(unused).then(pl.lit(_NO_REASON)).otherwise("why"))
    if not reasons.equals(before):
        yield "reasons", reasons


def _encode(reason: StoredReason) -> str:
    return msgspec.json.encode(reason).decode()


def _from_format_1(old: Tables) -> Tables:
    return {"reasons": pa.table({"why": pa.array(map(_as_data, old["reasons"]["why"].to_pylist()), pa.large_string())})}


def _as_data(stored: str) -> str:
    """Convert a format 1 reason, which stores the whole sentence in place of the evidence."""
    source, kind, sentence, item = json.loads(stored)
    if kind in ABOUT_AN_ITEM:
        return json.dumps([source, kind, None, item])
    if kind == "interest":
        return json.dumps([source, kind, sentence.partition("“")[2].removesuffix("”"), item])
    return json.dumps([source, "verbatim", sentence, item])


PART = Part(("lists", "charts", "reasons"), _build, _erase, _from_format_1)
