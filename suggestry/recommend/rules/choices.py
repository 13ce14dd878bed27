"""Conditions for editors who write no SQL: a column, and values of which an item must have one."""

import re
from typing import NamedTuple, Self

from suggestry.core.duck import quoted
from suggestry.recommend.rules.actions import BadRuleError

_TESTS = {
    "categories": "list_contains(categories, {})",
    "tags": "list_contains(tags, {})",
    "authors": "list_contains(authors, {})",
    "source": "source = {}",
    "language": "language = {}",
    "title": "contains(lower(title), lower({}))",
}
STANDARD_CHOICES = tuple(_TESTS)

_QUOTED = re.compile(r"""(['"])((?:(?!\1).|\1\1)*)\1""", re.DOTALL)


class Choice(NamedTuple):
    """A column and its wanted values. A title need only contain one, in any case. Other columns must equal one."""

    column: str
    """One of `STANDARD_CHOICES`, or of the site's own."""
    values: tuple[str, ...]

    @property
    def where(self) -> str:
        """The condition, in which each value is a literal.

        >>> Choice("source", ("Wire", "Reader's Digest")).where
        "source = 'Wire' OR source = 'Reader''s Digest'"
        """
        if not self.values:
            raise BadRuleError("Give a value that the rule's items have.")
        if any("\0" in each for each in (self.column, *self.values)):
            raise BadRuleError("A value cannot hold the character NUL.")
        return self._sql(quoted(self.column))

    @classmethod
    def of(cls, where: str) -> Self | None:
        """The choice whose `where` is this condition, or None if the condition is more complex.

        >>> Choice.of("sponsored = 'true'"), Choice.of("sponsored != 'true'")
        (Choice(column='sponsored', values=('true',)), None)
        """
        strings = [(mark, text.replace(mark * 2, mark)) for mark, text in _QUOTED.findall(where)]
        values = tuple(text for mark, text in strings if mark == "'")
        names = [(text, quoted(text)) for mark, text in strings[:1] if mark == '"']
        names += [(word, word) for word in (*_TESTS, *re.findall(r"^[a-z_]\w*", where))]
        matching = (cls(column, values) for column, name in names if cls(column, values)._sql(name) == where)
        return next(matching, None) if values else None

    def _sql(self, column_sql: str) -> str:
        test, literals = _TESTS.get(self.column), (quoted(value, "'") for value in self.values)
        return " OR ".join(test.format(each) if test else f"{column_sql} = {each}" for each in literals)
