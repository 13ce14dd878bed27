"""`suggestry sql --out`."""

import shlex
from contextlib import chdir

import fastavro
import polars as pl

from tests.helpers.manual import blocks

QUERY = """
SELECT n, n, sum(n) AS total, 1.5 AS price, [n, 2] AS list, {'a': 'b'} AS object, NULL AS empty, '=1+1' AS formula,
    TIMESTAMPTZ '2027-01-01 12:00:00+01' AS moment, DATE '2027-01-01' AS "a day", 1::UTINYINT AS small, uuid() AS id
FROM range(1500) AS numbers(n) GROUP BY n ORDER BY n
"""


def test_every_row_is_saved_in_each_format(site):
    site.load("users", "user_id,tier\nada,paid\n")

    def saved(name, query=QUERY):
        site("sql", query, "--out", path := site.folder / name)
        return path

    found = {"csv": pl.read_csv(saved("a.csv.gz")), "jsonl": pl.read_ndjson(saved("a.jsonl"))}
    with saved("a.avro").open("rb") as file:
        found |= {"avro": pl.DataFrame(list(fastavro.reader(file))), "parquet": pl.read_parquet(saved("a.parquet"))}
    for name, rows in found.items():
        assert (rows.height, rows["n", "n_", "total", "price", "empty"].row(7)) == (1500, (7, 7, 7, 1.5, None)), name
        assert "11:00:00" in str(rows["moment"][0]), name
    assert found["csv"]["list", "object", "formula"].row(7) == ("[7,2]", '{"a":"b"}', "'=1+1")
    assert (
        saved("tiers.csv", "SELECT user_id, metadata->>'tier' AS tier FROM users").read_text()
        == "user_id,tier\nada,paid\n"
    )

    for query, cause in (
        ("SELEC 1", "syntax"),
        ("SELECT INTERVAL 1 DAY AS wait", "'wait'"),
    ):
        assert cause in site("sql", query, "--out", site.folder / "a.parquet", status=1).err
    assert pl.read_parquet(site.folder / "a.parquet").height == 1500

    (recipe,) = (each for each in blocks("reference/recipes.md", "sh") if each.startswith("suggestry sql"))
    with chdir(site.folder):
        site(*shlex.split(recipe)[1:])
    assert "trace_token" in pl.read_parquet(site.folder / "served.parquet")
