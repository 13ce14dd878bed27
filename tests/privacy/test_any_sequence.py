"""Whatever happens to a site, a worker agrees with one that starts from nothing, and what was removed stays so."""

import asyncio
import shutil
from contextlib import closing
from itertools import count
from unittest.mock import patch

import msgspec
import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from suggestry.delivery.lists import serve
from suggestry.delivery.worker import Worker
from suggestry.ingest.posts.imports import recent_posts, withdraw_posts
from suggestry.ingest.posts.writing import PostedEvent
from suggestry.privacy.backup import back_up
from suggestry.privacy.requests import request_erasure
from suggestry.privacy.restore import restore
from suggestry.privacy.scrubbing import finish_erasures
from suggestry.recommend import people, routes
from suggestry.recommend.live.checkpoints import Checkpoints
from suggestry.recommend.live.state import LiveState
from suggestry.recommend.query import Query
from suggestry.releases.history import live_release, switch_to
from suggestry.storage.eventlog.entries import Follow, Update
from tests.helpers.remains import lose_database, places_with

SMALL_SIZES = {
    "suggestry.recommend.live.checkpoints.ENTRIES_BETWEEN": 3,
    "suggestry.storage.eventlog.log._ENTRIES_AT_A_TIME": 2,
    "suggestry.privacy.tables._ROWS_AT_A_TIME": 2,
}
WATCHER = "reader-0003"
"""Never erased. The others follow them, and so may be suggested to them."""
USERS = ["member-ada", "reader-0001", "member-bo", "reader-0002", "member-cy"]
"""Newcomers, and readers whom the releases have."""
users = st.sampled_from(USERS)
OPENING = [
    ("erase", {"user": USERS[0], "scrubbed": "during a replay"}),
    ("erase", {"user": USERS[1], "scrubbed": "at once"}),
    ("withdraw", {"age": 0}),
    ("back_up", {}),
    ("restore", {"number": 0, "lost": False}),
    ("post", {"user": USERS[2], "items": [2, 3, 4], "kind": "like"}),
    ("publish", {}),
    ("restore", {"number": 1, "lost": True}),
]
"""Every run begins with these in some order, since a few short runs may never draw some of the rules."""


class SiteUnderChange(RuleBasedStateMachine):
    def __init__(self, site, releases, items):
        super().__init__()
        self.site, self.releases, self.items = site, releases, items
        self.now, self.loop = 1_767_225_660, asyncio.new_event_loop()
        self.backups, self.pending, self.erased = [], set(), set()
        self.withdrawn, self.backups_before_loss = set(), 0
        self.worker = self.start()

    def start(self):
        worker = Worker(self.site.home, lambda: self.now)
        worker.refresh()
        return worker

    def teardown(self):
        self.worker.close()
        self.loop.close()
        shutil.rmtree(self.site.folder)

    @initialize(opening=st.permutations(OPENING))
    def begin(self, opening):
        for user in USERS:
            self.post(user, [0, 1], "like")
        self.back_up()
        for step, arguments in opening:
            self.holds()
            getattr(self, step)(**arguments)

    @rule(user=users, items=st.lists(st.integers(0, 5), min_size=1, max_size=3), kind=st.sampled_from(["view", "like"]))
    def post(self, user, items, kind):
        self.now += 1
        self.loop.run_until_complete(self.worker.post_events([PostedEvent(user, self.items[n], kind) for n in items]))
        if user not in self.pending | self.erased:
            for change in (Update("users", user, {"interests": [kind]}), Follow(user, WATCHER, self.now * 10**6)):
                self.loop.run_until_complete(self.worker.post(change))

    @rule(item=st.integers(0, 5), hidden=st.booleans())
    def take_down(self, item, hidden):
        self.now += 1
        self.loop.run_until_complete(self.worker.post(Update("items", self.items[item], {"hidden": hidden})))

    @rule(age=st.integers(0, 3))
    def withdraw(self, age):
        if age < len(posts := self.posts()):
            withdraw_posts(self.site.home, [posts[age].id])
            self.withdrawn.add(posts[age].at)

    def posts(self):
        with self.site.home.state.read() as db:
            return list(recent_posts(db))

    @rule(user=users, scrubbed=st.sampled_from(["during a replay", "at once", "later"]))
    def erase(self, user, scrubbed):
        with self.site.home.state.write() as db:
            request_erasure(db, user)
        self.pending.add(user)
        if scrubbed == "at once":
            self.scrub()
        elif scrubbed == "during a replay":
            self.scrub_during_a_replay()

    def scrub(self):
        finish_erasures(self.site.home)
        self.erased |= self.pending
        self.pending.clear()

    def scrub_during_a_replay(self):
        apply, applied = LiveState.apply, count(1)

        def apply_and_scrub(*arguments):
            apply(*arguments)
            if next(applied) == 4:
                self.scrub()

        shutil.rmtree(self.site.path / "cache" / "live", ignore_errors=True)
        with patch.object(LiveState, "apply", apply_and_scrub):
            self.restart()

    @rule()
    def restart(self):
        self.worker.close()
        self.worker = self.start()

    @rule()
    def publish(self):
        with self.site.home.state.write() as db:
            (other,) = self.releases - {live_release(db)}
            switch_to(db, other, [], who="test", why="")

    @rule()
    def back_up(self):
        self.scrub()
        self.backups.append(self.site.folder / f"backup-{len(self.backups)}")
        back_up(self.site.home, self.backups[-1])

    @rule(number=st.integers(0, 3), lost=st.booleans())
    def restore(self, number, lost):
        if lost:
            self.worker.close()
            lose_database(self.site)
            self.pending.clear()
            self.backups_before_loss = len(self.backups)
        if (number := number % len(self.backups)) < self.backups_before_loss:
            self.withdrawn.clear()  # A lost database's backup has another log, which replaces the withdrawals in this.
        restore(self.site.home, self.backups[number], force=True)
        self.scrub()
        if lost:
            self.worker = self.start()

    @invariant()
    def holds(self):
        """Between a step and its next refresh, a worker may write a checkpoint and answer requests."""
        serving = self.worker.switcher.serving
        serving.checkpoints.save_if_due(serving.live, self.worker.db)
        self.assert_unknown(self.answers(self.worker))
        assert self.withdrawn.isdisjoint(post.at for post in self.posts())
        if self.erased:
            assert places_with(self.site, *self.erased - self.pending) == set()

        self.worker.refresh()
        with patch.multiple(Checkpoints, load=lambda *_: None, save_if_due=lambda *_: None):
            from_nothing = self.start()
        with closing(from_nothing):
            self.assert_unknown(answers := self.answers(self.worker))
            assert answers == self.answers(from_nothing)

    def assert_unknown(self, answers):
        for user in self.pending | self.erased:
            assert answers[user]["profile"]["interests"] == []
            assert user not in repr(list(answers.values()))

    def answers(self, worker):
        def listed(route, user):
            served = self.loop.run_until_complete(serve(worker, route, Query(limit=20, user_id=user, traced=False)))
            return served.release, msgspec.json.encode(served.recommendations)

        lists = (routes.RECOMMENDATIONS, routes.TRENDING, people.who_to_follow, people.similar_users)
        return {
            user: {"profile": worker.profile(user), "lists": [listed(route, user) for route in lists]}
            for user in (*USERS, WATCHER)
        }


@pytest.mark.slow
def test_no_sequence_of_changes_splits_workers_or_brings_back_an_erased_user(waiting, tmp_path, monkeypatch):
    for name, size in SMALL_SIZES.items():
        monkeypatch.setattr(name, size)
    items, numbers = waiting.lists().filter(user_id=WATCHER)["item_id"][:6].to_list(), count()

    def machine():
        site = waiting.copy(tmp_path / f"site-{next(numbers)}")
        return SiteUnderChange(site, {waiting.first, waiting.second}, items)

    # It does not shrink a failure, which would take many minutes.
    brief = settings(max_examples=3, stateful_step_count=8, phases=[Phase.generate], suppress_health_check=HealthCheck)
    run_state_machine_as_test(machine, settings=brief)
