"""Take in what Kinesis Firehose delivers to S3."""

import dagster as dg

from suggestry.home import Home


def firehose_definitions(home: Home) -> dg.Definitions:
    return dg.Definitions()
