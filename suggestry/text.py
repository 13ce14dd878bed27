"""Words, without regard to case or accents."""

import polars as pl


def words(text: pl.Expr) -> pl.Expr:
    """
    >>> pl.select(words(pl.lit("Über_Zellen: a Café"))).item().to_list()
    ['uber', 'zellen', 'cafe']
    """
    plain = text.str.normalize("NFKD").str.replace_all("[\u0300-\u036f]", "").str.to_lowercase()
    return plain.str.extract_all(r"[\p{L}\p{M}\p{N}]{2,}")
