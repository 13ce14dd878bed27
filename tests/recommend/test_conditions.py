"""What a condition may say, and what it makes of an item."""

from datetime import UTC, datetime

import duckdb
import pyarrow as pa
import pytest

from suggestry.recommend.rules.actions import BadRuleError
from suggestry.recommend.rules.conditions import FAILED, MET, UNMET, evaluate, parse_condition

NOW = datetime(2026, 1, 10, tzinfo=UTC)
ITEMS = pa.table(
    {
        "title": ["Bees", "Stars", None],
        "tags": [["Hive", "Honey"], [], None],
        "published": [datetime(2026, 1, 9, tzinfo=UTC), datetime(2025, 1, 1, tzinfo=UTC), None],
        "metadata": ['{"words": "900", "a/b c": "x"}', '{"words": "20"}', None],
    }
)


def verdicts(text, items=ITEMS, **options):
    return evaluate([parse_condition(text)], items, NOW.timestamp(), **options)[0].tolist()


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize(
    "text",
    [
        "Title ILIKE 'bee%' -- a comment",
        "title IN ('Bees', 'Ants') AND trim(title) SIMILAR TO 'B.*'",
        "'Hive' IN tags AND tags[1] = 'Hive' AND list_has_any(tags, ['Honey'])",
        "list_contains(list_transform(tags, lambda tag: lower(tag)), 'hive')",
        "words::INTEGER BETWEEN 500 AND 1000",
        "\"a/b c\" = 'x'",
        "published > now() - INTERVAL 2 DAY",
        "published >= current_date - 1 AND published < CURRENT_TIMESTAMP",
        "published > '2026-01-01' AND extract(year FROM published) = 2026",
    ],
)
def test_a_condition_is_met_by_the_items_that_it_describes(text, strict):
    assert verdicts(text, strict=strict) == [MET, UNMET, UNMET]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("title =", "cannot be read"),
        ("true) OR (true", "cannot be read"),
        ("true FROM items", "cannot be read"),
        ("true; SELECT 1", "one expression"),
        ("title IN (SELECT title FROM items)", "subquery"),
        ("row_number() OVER () = 1", "window"),
        ("title = ?", "parameter"),
        ("random() < 0.5", "'random'"),
        ("count(title) > 0", "'count'"),
        ("len(repeat(title, 1000)) > 0", "'repeat'"),
        ("NOT " * 40 + "true", "nested 30 deep"),
        ("1" + "+1" * 900, "nested 30 deep|cannot be read"),
        ("x" * 10_001, "10,000 characters"),
        ("title > 5", "fails"),
        ("title", "fails"),
    ],
    ids=lambda value: value[:20],
)
def test_anything_else_is_refused_with_its_cause(text, cause):
    with pytest.raises(BadRuleError, match=cause):
        verdicts(text, strict=True)


def test_a_bad_value_fails_its_own_item_alone():
    items = pa.table({"item_id": ["a", "b"], "metadata": ['{"words": "900"}', '{"words": "many"}']})
    assert verdicts("words::INTEGER > 500", items) == [MET, FAILED]


@pytest.mark.parametrize(("body", "length"), [("upper(text)", 20_001), (f"'{'x' * 2_000}'", 100_000)], ids=range(2))
def test_a_text_that_is_too_long_for_a_lambda_fails_its_own_item_alone(body, length):
    items = pa.table({"text": ["ab", "a" * length, "a"], "metadata": ["{}"] * 3})
    costly = f"len(list_transform(string_split(text, ''), lambda letter: {body})) > 1"
    assert verdicts(costly, items) == [MET, FAILED, UNMET]
    with pytest.raises(BadRuleError, match="too costly"):
        verdicts(costly, items, strict=True)


def test_an_item_on_which_duckdb_runs_out_of_memory_fails_alone(monkeypatch):
    def register(duck, name, items, register=duckdb.DuckDBPyConnection.register):
        if "Stars" in items["title"].to_pylist():
            raise duckdb.OutOfMemoryException
        register(duck, name, items)

    monkeypatch.setattr(duckdb.DuckDBPyConnection, "register", register)
    found = evaluate([parse_condition("title = 'Bees'"), parse_condition("title IS NULL")], ITEMS, NOW.timestamp())
    assert [each.tolist() for each in found] == [[MET, FAILED, UNMET], [UNMET, FAILED, MET]]


def test_own_columns_that_differ_only_in_case_are_two():
    items = pa.table({"item_id": ["a", "b"], "metadata": ['{"Paid": "é", "paid": "n"}', '{"paid": "é", "É B": "x"}']})
    texts = ["Paid = 'é'", "paid = 'é'", "'é' IN (Paid)AND\"Paid\"<>paid AND PAID IS NULL", "\"É B\" = 'x'"]
    found = evaluate([parse_condition(text) for text in texts], items, NOW.timestamp(), strict=True)
    assert [each.tolist() for each in found] == [[MET, UNMET], [UNMET, MET]] * 2
