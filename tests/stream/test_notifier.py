"""The notifier keeps to the event loop, and loses nothing to a failed write."""

import threading
from unittest.mock import patch

from suggestry.core.errors import StorageError
from suggestry.recommend.live.catalogue import Catalogue
from tests.helpers.service import in_process
from tests.helpers.site import eventually


def two_friends_like(service, item):
    for friend in ("bo", "cy"):
        service.client.put(f"/v1/users/me/follows/{friend}").raise_for_status()
        service.post(friend, [item], "like")


def test_only_the_event_loop_touches_what_is_live(released, webhook):
    released.configure(webhook.setting.replace("webhook_url", "readers_webhook_url"))
    threads, number = set(), Catalogue.number

    def watched(*arguments):
        threads.add(threading.get_ident())
        return number(*arguments)

    with in_process(released) as service, patch.object(Catalogue, "number", watched):
        two_friends_like(service, item := service.ids("popular")[0])
        eventually(lambda: webhook.bodies, seconds=20)
        assert service.ids("users/me/notifications") == [item]
    assert len(threads) == 1


def test_a_notification_outlasts_a_failed_write(released):
    with in_process(released) as service:
        with patch("suggestry.stream.notifications.notifier.insert_new", side_effect=StorageError("The disk is full.")):
            two_friends_like(service, item := service.ids("popular")[0])
            assert service.client.get("/v1/users/me/notifications").status_code == 503
        assert service.ids("users/me/notifications") == [item]
