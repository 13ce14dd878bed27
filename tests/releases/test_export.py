import polars as pl

from tests.helpers.service import in_process


def test_an_export_leaves_out_what_no_list_may_show(released):
    before = released.lists()
    hidden, embargoed, excluded, elsewhere = before["item_id"].value_counts().sort("count", "item_id")["item_id"][-4:]
    with in_process(released) as service:
        service.set("items", hidden, "PATCH", hidden=True)
        service.set("items", embargoed, "PATCH", published="2999-01-01T00:00:00Z")
        service.set("rules", "everywhere", action="exclude", where=f"item_id = '{excluded}'")
        service.set("rules", "one-client", action="exclude", where=f"item_id = '{elsewhere}'", client="app")
    withheld = [hidden, embargoed, excluded]

    after = released.lists()
    assert after.drop("rank").equals(before.remove(pl.col("item_id").is_in(withheld)).drop("rank"))
    assert after.select(pl.col("rank") == pl.int_range(1, pl.len() + 1).over("user_id")).to_series().all()
    released("export", "similar", path := released.folder / "similar.parquet")
    similar = pl.read_parquet(path)
    assert {*similar["item_id"], *similar["similar_id"]} & {*withheld, elsewhere} == {elsewhere}
