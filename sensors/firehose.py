"""The sensor and job that import what Kinesis Firehose delivers to S3."""

import dagster as dg

from sensors.polling import connector_definitions
from suggestry.home import Home
from suggestry.ingest.firehose import FIREHOSE


def firehose_definitions(home: Home) -> dg.Definitions:
    settings = home.settings.firehose
    return connector_definitions(FIREHOSE, settings.every_minutes * 60) if settings.url else dg.Definitions()
