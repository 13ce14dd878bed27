"""Tell crawlers from readers by their user agents."""

import polars as pl
from crawleruseragents import CRAWLER_USER_AGENTS_DATA

_KNOWN = "|".join(each["pattern"] for each in CRAWLER_USER_AGENTS_DATA)
_OF_READERS = r";[^;()]* Build/[^;()]*|okhttp|HttpUrlConnection|Sogou(MSE|MobileBrowser)|MetaIAB Facebook"
"""The parts of a reader's user agent that the list of crawlers would match by mistake.

They are a phone's model and build, apps' HTTP clients, Sogou's browser, and the browser in Facebook's app.
"""


def are_crawlers(user_agents: pl.Series) -> pl.Series:
    if not user_agents.count():  # The pattern takes a moment to compile.
        return user_agents.is_not_null()
    return user_agents.str.replace_all(_OF_READERS, "").str.contains(_KNOWN).fill_null(False)
