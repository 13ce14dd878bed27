"""A new connector gets its cursor, its job and its sensor from what all connectors share."""

import dagster as dg

from resources.home import HomeResource
from sensors.polling import connector_definitions, polling_sensor
from suggestry.ingest.connectors import Connector, advance_cursor, load_cursor


def test_a_connector_is_asked_for_until_each_version_is_taken(site):
    feed = {"feed:a": "1"}

    def pending(home):
        with home.state.read() as db:
            return sorted(feed.items() - load_cursor(db, list(feed)).items())

    def take(home):
        new = pending(home)
        with home.state.write() as db:
            advance_cursor(db, [(url, version, None) for url, version in new])

    resources = {"home": HomeResource(path=str(site.home.path))}
    defs = dg.Definitions.merge(
        connector_definitions(site.home, Connector("feed", pending, take), 60), dg.Definitions(resources=resources)
    )
    context = dg.build_sensor_context()

    def requests():
        return len(defs.resolve_sensor_def("import_feed").evaluate_tick(context).run_requests)

    for version in "12":
        feed["feed:a"] = version
        assert (requests(), requests()) == (1, 1)
        defs.resolve_job_def("take_feed").execute_in_process()
        assert requests() == 0


def test_without_retry_the_same_work_is_asked_for_once_until_it_comes_round_again(site):
    work = iter([["a"], ["a"], ["a", "b"], [], ["a", "b"]])
    sensor = polling_sensor(
        site.home, "poll", "Polls.", lambda home: next(work), job_name="build", seconds=1, idle="Nothing."
    )
    context = dg.build_sensor_context()
    assert [isinstance(sensor(context), dg.RunRequest) for _ in range(5)] == [True, False, True, False, True]
