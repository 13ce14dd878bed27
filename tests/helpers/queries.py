"""Continuous queries and planted ratings, for tests."""

import numpy as np
import polars as pl

from suggestry.data.tables import EVENTS, TIME
from suggestry.stream.plan import load_plan, template
from suggestry.stream.run import Run

DAY = 86_400


def table(name, operator, source=None, more=""):
    return f'\n[{name}]\noperator = "{operator}"\n' + (f'input = "{source}"\n' if source else "") + more + "\n"


def standard(*, days=None, learners=None, model="", tested="", split="interleaved", events=""):
    """The template, with a window, other learners, or more lines in some of its tables."""
    query = template().replace('method = "interleaved"', f'method = "{split}"')
    for name, lines in (("model", model), ("tested", tested), ("ratings", events)):
        query = query.replace(f"\n[{name}]\n", f"\n[{name}]\n{lines}\n")
    if learners:
        query = query.replace(
            '{ name = "brismf" }, { name = "habits" }', ", ".join(f'{{name="{n}"}}' for n in learners)
        )
    if days:
        query = query.replace('\ninput = "split.learning"', '\ninput = "recent"')
        query += table("recent", "window", "split.learning", f"days = {days}")
    return query


def plan_of(folder, query):
    (path := folder / "query.toml").write_text(query)
    return load_plan(path)


def events_of(users, items, ratings, days):
    columns = {"user_id": users, "item_id": items, "rating": ratings, "timestamp": np.array(days) * DAY * 1e6}
    typed = pl.DataFrame(columns).cast({"user_id": str, "item_id": str, "rating": float, "timestamp": int})
    return EVENTS.complete(typed.cast({"timestamp": TIME}).with_columns(event=pl.lit("rate")))


def planted(count, *, users=40, items=30, days=100, turn=None, seed=0):
    """Each of two camps likes its own half of the items. From day `turn` on, each likes the other half."""
    generator, day = np.random.default_rng(seed), 15_000 + np.linspace(0, days, count)
    user, item = generator.integers(0, users, count), generator.integers(0, items, count)
    likes = (user % 2 == item % 2) ^ (day >= 15_000 + (turn or np.inf))
    return events_of(user, item, np.where(likes, 4.0, 2.0) + generator.normal(0, 0.3, count), day)


def replayed(folder, query, events, stream="tested", requests=None, **options):
    """The run, and the rows of one of its streams."""
    with Run(plan_of(folder, query + table("kept", "file", stream, 'path = "kept.parquet"'))) as run:
        run.replay([events], requests, **options)
    return run, pl.read_parquet(folder / "kept.parquet")


def through_sql(sql, more=""):
    query = standard().replace('input = "ratings"', 'input = "shaped"')
    return query + table("shaped", "sql", "ratings", f'sql = """{sql}"""\n{more}')
