"""Any built-in model can be replaced or turned off."""

import pytest

from suggestry.models.registry import BUILT_IN
from suggestry.pipeline.build import Build
from suggestry.site.settings import Settings
from suggestry.storage.artifacts.nodes import VALIDATED


def part(site, name):
    return Build(site.home).inputs([VALIDATED]).read(VALIDATED, name)


def off(*names):
    return "".join(f"[models.{name}]\nenabled = false\n" for name in names)


@pytest.mark.slow
def test_other_models_can_provide_the_neighbours_and_a_chart(released):
    before = part(released, "similar")
    released.configure(
        f'[models.similar_items]\nimport_path = "{BUILT_IN["ease"]}"\n'
        f'[models.popular]\nimport_path = "{BUILT_IN["most_read"]}"\n' + off("ease", "hybrid", "most_read", "trending")
    )
    released.run()
    similar = part(released, "similar")
    assert similar["items"].list.len().sum() > 0
    assert not similar.equals(before)
    assert set(part(released, "charts")["chart"]) - {"rest"} == {"popular"}


@pytest.mark.slow
def test_one_model_that_provides_nothing_is_enough(site, library):
    site.configure(off(*BUILT_IN.keys() - {"content"}))
    for table, rows in vars(library).items():
        site.load(table, rows)
    site.release()
    assert site.lists().height > library.users.height
    assert part(site, "charts")["chart"].to_list() == ["rest"]
    assert part(site, "similar")["items"].list.len().sum() == 0
    assert part(site, "people")["suggested"].list.len().sum() > 0


@pytest.mark.parametrize(
    ("models", "message"),
    [
        ({"ease": {"enabled": "no"}}, "true or false"),
        ({"eas": {"enabled": False}}, "the nearest is 'ease'"),
        ({name: {"enabled": False} for name in BUILT_IN}, "at least one model"),
    ],
)
def test_a_mistake_in_turning_models_off_is_named(models, message):
    with pytest.raises(ValueError, match=message):
        Settings(models=models)
