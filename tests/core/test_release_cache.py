"""The cache of releases holds what people have read, even where the database and the lake are elsewhere."""

from suggestry.site.home import Home


def test_opening_the_lake_closes_the_home_to_others(tmp_path):
    tmp_path.chmod(0o755)
    assert Home(tmp_path).lake
    assert tmp_path.stat().st_mode & 0o777 == 0o700
