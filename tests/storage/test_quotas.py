"""Quotas for network addresses, on each kind of database."""

from concurrent.futures import ThreadPoolExecutor

from sqlalchemy import select

from suggestry.storage.quotas import Applicant, admit, delete_expired
from suggestry.storage.schema import quotas


def test_workers_at_once_fill_a_quota_exactly_and_its_verdicts_hold_until_they_expire(site, storage):
    site.configure(storage())
    states = [site.home.state, site.home.state]

    def apply(number, address="192.0.2.1"):
        applicant = Applicant("readers of bees", f"visitor-{number}")
        with states[number % 2].write() as db:
            return admit(db, address, [applicant, applicant], places=3, expires=100)[applicant]

    with ThreadPoolExecutor(4) as pool:
        verdicts = list(pool.map(apply, range(12)))
    assert sum(verdicts) == 3
    delete_expired(states[0], now=99)
    assert [apply(number, "192.0.2.2") for number in range(13)] == [*verdicts, True]
    delete_expired(states[0], now=100)
    with states[0].read() as db:
        assert db.execute(select(quotas)).all() == []
