"""The error curves of continuous queries."""

import dagster as dg

from suggestry.home import Home


def stream_definitions(home: Home) -> dg.Definitions:
    return dg.Definitions()
