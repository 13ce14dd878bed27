import sqlite3
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from suggestry.storage.schema import metadata
from suggestry.storage.state import REVISION


@pytest.mark.parametrize(
    ("toml", "message"),
    [
        ("[check]", "unknown key 'check'; the nearest is 'checks'"),
        ("[models.user_cf]\nneighbors = 5", "user_cf: unknown key 'neighbors'; the nearest is 'neighbours'"),
        ("[models.usercf]", "unknown model 'usercf'; the nearest is 'user_cf'"),
        ("[models.user_cf]\nneighbours = 0", "user_cf.neighbours: Input should be greater than or equal to 1"),
        ('[models.mine]\nimport_path = "no.such:Model"', "cannot import 'no.such:Model'"),
        ('[events.names]\nREAD = "veiw"', "unknown kind of event 'veiw'; the nearest is 'view'"),
        ('[inbox.map.events]\nuser = "who"', "the nearest is 'user_id'"),
        ("[releases]\napproval = manual", "line 2"),
    ],
)
def test_a_mistake_in_the_settings_is_named(site, toml, message):
    site.configure(toml)
    assert message in site("plan", status=1).err


def test_the_migrations_build_the_schema(site):
    with site.home.state.read() as db:
        context = MigrationContext.configure(db)
        assert context.get_current_revision() == REVISION
        assert compare_metadata(context, metadata) == []


def test_a_home_from_a_newer_version_is_refused(site):
    site("imports")
    with closing(sqlite3.connect(site.path / "state.db")) as db, db:
        db.execute("UPDATE alembic_version SET version_num = '9999'")
    assert "newer Suggestry" in site("imports", status=1).err
