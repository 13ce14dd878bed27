"""Which steps a change of code or of a library reaches."""

import importlib
import sys
from importlib import metadata
from pathlib import Path

import pytest

from suggestry.pipeline.graph import outline
from suggestry.site.settings import Settings, load_settings
from suggestry.storage.artifacts.code import forget_changed_code, forget_code, hash_code


@pytest.fixture
def reached(monkeypatch):
    """The assets whose code hash differs once an attribute is replaced."""

    def compare(settings, *replacement):
        before = outline(settings)
        monkeypatch.setattr(*replacement)
        forget_code()
        return {new.node.asset for old, new in zip(before, outline(settings), strict=True) if old.code != new.code}

    yield compare
    forget_code()


def upgrade(library):
    version = metadata.version
    return metadata, "version", lambda name: version(name) + ".1" * (name == library)


def edit(ending):
    read = Path.read_bytes
    return Path, "read_bytes", lambda path: read(path) + b"# A comment." * path.match(ending)


def test_a_comment_in_the_mail_settings_reaches_no_step(reached):
    assert reached(Settings(), *edit("settings/mail.py")) == set()
    assert "search_index" in reached(Settings(), *edit("search/index.py"))


def test_a_long_lived_process_reads_code_again_only_after_an_edit(tmp_path, monkeypatch):
    (tmp_path / "edited_later.py").write_text("SIZE = 1")
    monkeypatch.syspath_prepend(tmp_path)
    importlib.import_module("edited_later")
    forget_changed_code()
    before = hash_code("edited_later")
    forget_changed_code()
    assert hash_code("edited_later") is before
    (tmp_path / "edited_later.py").write_text("SIZE = 2")
    forget_changed_code()
    assert hash_code("edited_later") != before


def test_upgrading_lancedb_reaches_only_what_holds_the_search_index(reached):
    assert reached(Settings(), *upgrade("lancedb")) - {"validated_recommendations"} == {"search_index"}


def test_upgrading_a_library_of_a_users_model_reaches_that_model(reached, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    (tmp_path / "with_yaml.py").write_text("import yaml\nfrom suggestry.models.ease import Ease\nclass Mine(Ease): ...")
    (tmp_path / "suggestry.toml").write_text('[models.mine]\nimport_path = "with_yaml:Mine"')
    found = reached(load_settings(tmp_path / "suggestry.toml"), *upgrade("PyYAML"))
    assert "mine" in found
    assert not found & {"ease", "snapshots", "raw_events"}
