"""Tables lose nothing, however narrow the terminal."""

import io
from collections import Counter
from unittest.mock import patch

from hypothesis import example, given
from hypothesis import strategies as st
from rich.console import Console

from cli.output import print_table

CELLS = st.integers(0, 10**12) | st.sampled_from(
    ["recommendations", "2026-01-01", "12.50%", "a few words", "論文 7", ""]
)
ROWS = st.integers(1, 12).flatmap(lambda n: st.lists(st.lists(CELLS, min_size=n, max_size=n), min_size=1, max_size=3))


def printed(width, *table, **options):
    terminal = Console(file=io.StringIO(), force_terminal=True, color_system=None, width=width, height=24)
    with patch("cli.output.stdout", terminal):
        print_table(*table, **options)
    return terminal.file.getvalue()


@given(ROWS, st.integers(20, 120), st.sets(st.integers(0, 11)))
@example([["newsfeed", "desktop", "recommendations", "0123456789ab", "2026-01-01", 404, 31, 7, "7.67%"]], 80, set())
def test_every_heading_word_and_figure_is_printed_whole(rows, width, wrapped):
    headings = [f"Column{at}" for at in range(len(rows[0]))]
    words = Counter(printed(width, headings, rows, wrap=[f"Column{at}" for at in wrapped]).split())
    cells = [f"{cell:,}" if isinstance(cell, int) else cell for row in rows for cell in row]
    assert Counter(" ".join(headings + cells).split()) <= words


def test_a_table_that_can_wrap_to_fit_stays_a_table():
    lines = printed(20, ["Rows", "Why"], [[1234567, "it has changed since"]], wrap=["Why"]).splitlines()
    assert [line.rstrip() for line in lines[2:]] == ["1,234,567   it has", "            changed", "            since"]
