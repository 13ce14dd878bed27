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


def test_a_quota_renews_after_its_last_admission_however_often_the_address_tries(site, storage):
    site.configure(storage())

    def apply(day):
        delete_expired(site.home.state, now=day)
        applicant = Applicant("readers of bees", f"visitor-{day}")
        with site.home.state.write() as db:
            return admit(db, "192.0.2.1", [applicant], places=3, expires=day + 1, renews=day + 7)[applicant]

    assert [day for day in range(20) if apply(day)] == [0, 1, 2, 9, 10, 11, 18, 19]
