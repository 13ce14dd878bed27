"""What starts a candidate, and what the team hears of releases."""

from datetime import timedelta

from sqlalchemy import select

from resources.instance import open_instance
from suggestry.bundle.manifests import load_manifests
from suggestry.ingest.feeds.polling import take_feeds
from suggestry.pipeline.lifecycle import urgent_work
from suggestry.pipeline.review import change_since_build
from suggestry.storage.schema import decisions, manifests, switches
from tests.helpers.deployment import Deployment
from tests.helpers.service import in_process
from tests.helpers.website import website


def feed(newest, draft="no"):
    control = f'<control xmlns="http://www.w3.org/2007/app"><draft>{draft}</draft></control>'
    numbers = range(newest, max(newest - 3, -1), -1)
    entries = (f"<entry><id>post-{each}</id><title>Story {each}</title>{control}</entry>" for each in numbers)
    return f'<feed xmlns="http://www.w3.org/2005/Atom">{"".join(entries)}</feed>'


def candidates(site):
    with site.home.state.read() as db:
        return list(load_manifests(db))


def test_a_day_of_feed_changes_ends_with_one_candidate_and_one_notice(released, webhook):
    with website() as web, open_instance(released.home) as instance:
        released.configure(settings := f'{webhook.setting}[feeds]\nurls = ["{web.origin}/feed"]\n')
        deployment, live = Deployment(released, instance), released.live()

        def poll(*arguments):
            web.pages["/feed"] = feed(*arguments)
            assert take_feeds(released.home).feeds == 1
            deployment.tick("send_notices")

        for hour in range(24):
            poll(hour)
            assert deployment.tick("build_when_out_of_date") == []
        with in_process(released) as service:
            assert service.get("items/post-23")["title"] == "Story 23"
        assert (candidates(released), webhook.texts) == ([live], [])

        assert deployment.schedule("daily_build").success
        poll(24)
        assert deployment.tick("build_when_out_of_date") == []
        assert change_since_build(released.home) is None
        (candidate, _), (notice,) = candidates(released), webhook.texts
        assert f"{candidate} passed" in notice
        assert "- Items: 200 → 224 (+24)" in notice
        assert "What it does to the lists:" in notice
        assert "- Coverage: " in notice

        released.configure(settings + "[clients.email]\ndithering = 3")
        assert urgent_work(released.home)
        released.configure(settings)
        poll(23, "yes")  # The candidate shows these drafts, so it could not be approved.
        assert urgent_work(released.home)
        released("undo-import", released("imports", "--json").json["imports"][-1]["id"])
        assert not urgent_work(released.home)
        released.load("items", "item_id,title\npost-1,A correction\n")
        assert urgent_work(released.home)


def test_the_team_hears_once_of_an_automatic_publish_and_of_a_rollback(waiting, webhook):
    waiting.configure(webhook.setting + '[releases]\napproval = "automatic"')
    waiting.run()
    waiting("rollback", "--by", "Ada", "--why", "Too many old articles.")
    waiting.run()
    published, rolled_back = webhook.texts
    assert published.startswith(f"{waiting.second} was published automatically.")
    assert rolled_back.startswith(f"{waiting.first} is live again, since Ada rolled back from {waiting.second}. Too")
    assert "(+1)" in published
    assert "(-1)" in rolled_back


def test_the_team_is_reminded_once_of_a_release_that_waits_too_long(waiting, webhook):
    def notices_after(hours):
        with waiting.home.state.write() as db:
            for table in (manifests, decisions, switches):
                for row in db.execute(select(table)).all():
                    db.execute(table.update().filter_by(id=row.id).values(at=row.at - timedelta(hours=hours)))
        for _ in range(2):
            Deployment(waiting, None).tick("send_notices")
        return len(webhook.texts)

    waiting.configure(webhook.setting)
    assert [notices_after(47), notices_after(2)] == [1, 2]
    assert webhook.texts[1].startswith(
        f"A release has waited 49 hours for a decision. Readers still get {waiting.first}"
    )


def test_the_team_hears_once_of_each_block_and_each_wait(waiting, webhook):
    waiting.configure(webhook.setting + "[checks]\nmin_recommendations = 1000")
    waiting.run(status=3)
    waiting.run(status=3)
    waiting.configure(webhook.setting)
    waiting.run()
    blocked, awaiting = webhook.texts
    assert "enough_recommendations" in blocked
    assert "awaits approval" in awaiting
    assert f"/review/{waiting.second}" in awaiting


def test_a_notice_that_was_not_delivered_is_sent_by_the_next_run(waiting, webhook, caplog):
    waiting.configure(webhook.setting)
    webhook.status = 500
    waiting.run()
    assert "status 500" in caplog.text
    assert "a-secret" not in caplog.text
    webhook.status = 200
    waiting.run()
    assert len(webhook.texts) == 1
