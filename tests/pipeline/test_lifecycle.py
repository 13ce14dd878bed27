"""What a run reads when it has nothing to do, and what it keeps of Dagster's history."""

import os
from datetime import timedelta

import dagster as dg

from resources.history import prune_history
from resources.instance import open_instance
from suggestry.bundle.manifests import load_manifest
from suggestry.storage.objects import Objects


def test_an_idle_run_reads_none_of_the_candidate(released, monkeypatch):
    opened, original = set(), Objects.open
    with released.home.state.read() as db:
        parts = {part.key for part in load_manifest(db, released.live()).parts.values()}
    monkeypatch.setattr(Objects, "open", lambda self, key: opened.add(key) or original(self, key))
    assert released.run()["computed"] == []
    assert not opened & parts

    (released.path / "lake" / min(parts)).touch()
    assert released.run()["computed"] == []
    assert opened & parts == {min(parts)}


def test_damage_that_leaves_no_sign_is_mended_once_publishing_has_found_it(waiting):
    with waiting.home.state.read() as db:
        path = waiting.path / "lake" / load_manifest(db, waiting.second).main.key
    before = path.stat()
    path.write_bytes(path.read_bytes()[::-1])
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert "has changed since it was written" in waiting("approve", waiting.second, status=1).err
    assert waiting.run()["status"] == "published"


def test_old_runs_are_pruned_but_not_those_behind_what_is_current(released, monkeypatch):
    def shown(instance):
        return {
            asset: instance.get_latest_storage_id_by_partition(asset, dg.DagsterEventType.ASSET_MATERIALIZATION)
            or instance.fetch_materializations(asset, limit=1).records[0].storage_id
            for asset in instance.get_asset_keys()
        }

    with released.home.state.read() as db:
        assembled = load_manifest(db, released.live()).facts["run"]
    with open_instance(released.home) as instance:
        runs, current = set(instance.get_run_ids()), shown(instance)
        prune_history(released.home, instance)
        assert set(instance.get_run_ids()) == runs

        monkeypatch.setattr("resources.history._KEPT_FOR", timedelta(0))
        prune_history(released.home, instance)
        kept = set(instance.get_run_ids())
        assert {assembled} < kept < runs
        assert shown(instance) == current
    assert {path.stem for path in (released.path / "dagster").rglob("*.db")} & runs == kept
