"""The library, as the manual uses it from a notebook."""

from tests.test_docs import blocks


def test_the_notebook_example_gives_what_the_page_says():
    *statements, shown = blocks("models.md", "python")[-1].splitlines()
    exec("\n".join(statements), names := {})
    found = eval(shown, names)
    assert found.columns == ["user_id", "item_id", "score", "reason", "evidence"]
    assert found.select("user_id", "item_id", "evidence").rows() == [("ada", "y", "x")]
