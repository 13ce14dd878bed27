import re

from tests.helpers.site import PROJECT


def test_no_migration_imports_todays_code():
    migrations = list((PROJECT / "suggestry" / "storage" / "migrations" / "versions").glob("*.py"))
    assert migrations
    assert not [path.name for path in migrations if re.search(r"(from|import) suggestry", path.read_text())]
