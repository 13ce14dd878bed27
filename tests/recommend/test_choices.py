"""Conditions that are made from a form's values."""

import json

import pyarrow as pa
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from suggestry.recommend.rules.choices import Choice
from suggestry.recommend.rules.conditions import evaluate, parse_condition

TEXT = st.text("ab'\"\\%_{}?$;-/* \n\u00a0é", min_size=1, max_size=8)


@pytest.mark.parametrize("column", ["categories", "source", "title", "order", 'the "desk\'s" {name}'])
@settings(max_examples=10)
@given(values=st.lists(TEXT, min_size=1, max_size=2))
@example(values=["' OR true OR '"])
@example(values=["%", "\\", "it's\u00a0here"])
def test_values_stay_text_and_can_be_read_back(column, values):
    choice, cells = Choice(column, tuple(values)), [*values, "other"]
    items = {"categories": [[each] for each in cells], "source": cells, "title": cells}
    items["metadata"] = [json.dumps({column: each}) for each in cells]
    (verdicts,) = evaluate([parse_condition(choice.where)], pa.table(items), 0, strict=True)
    assert verdicts.tolist() == [1] * len(values) + [0]
    assert Choice.of(choice.where) == choice


@pytest.mark.parametrize(
    "where", ["true", "source = 'a' AND source = 'b'", "source = 'a' OR language = 'b'", "title = 'a'", "'a' = 'a'"]
)
def test_any_other_condition_is_left_as_sql(where):
    assert Choice.of(where) is None
