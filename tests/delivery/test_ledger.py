"""The record of mailed items, on each database."""

from suggestry.delivery.mail import ledger

WEEK = 7 * 86_400


def test_a_claim_takes_its_items_and_gives_them_back_if_released(site, storage):
    site.configure(storage())
    with site.home.state.write() as db:
        assert ledger.claim(db, "ada", ["x"], WEEK, 6) is None
        ledger.confirm(db, "ada")
        first = ledger.last_digest(db, "ada")
        assert ledger.claim(db, "ada", ["y", "x"], 2 * WEEK, 6) == "already_sent"
        assert ledger.claim(db, "ada", ["y"], 2 * WEEK, 6) is None
        assert ledger.mailed_items(db, "ada") == ["x", "y"]
        ledger.release_claim(db, "ada", first)
        assert ledger.last_digest(db, "ada") == first
