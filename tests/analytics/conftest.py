from contextlib import closing

import pytest

from tests.helpers.traffic import Traffic


@pytest.fixture
def traffic(released):
    visitors = Traffic(released)
    with closing(visitors.worker):
        yield visitors


@pytest.fixture
def two_days(traffic):
    """Monday: 4 on the web and 2 by e-mail, with 2 clicks and a save. Tuesday: 4 on the web, with a click."""
    morning = traffic.serve(0, 4, client="web", device="phone")
    traffic.answer(morning, 1, "displayed", "in_view", "click", "click", "save")
    traffic.answer(morning, 2, "displayed", "like")
    evening = traffic.serve(23.9999, 2, client="email")
    traffic.answer(evening, 2, "click")
    traffic.answer(traffic.serve(24, 4, client="web", device="desktop"), 1, "click")
