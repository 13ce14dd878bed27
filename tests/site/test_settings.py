import pytest


@pytest.mark.parametrize(
    ("toml", "message"),
    [
        ('[clients.app]\nstream = "taste"', "unknown query 'taste'"),
        ('[storage]\nlake = "bucket"', "storage.lake: give a bucket"),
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
