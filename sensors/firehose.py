"""Take in what Kinesis Firehose delivers to S3."""

from dataclasses import asdict

import dagster as dg

from resources.home import HomeResource
from suggestry.home import Home


def firehose_definitions(home: Home) -> dg.Definitions:
    settings = home.settings.firehose
    if not settings.url:
        return dg.Definitions()

    # Only now, so that a site with no Firehose does not wait for AWS's libraries to load.
    from dagster_aws.s3 import S3Resource

    from suggestry.ingest.firehose import take_deliveries
    from suggestry.ingest.firehose_objects import new_deliveries

    @dg.op
    def take_objects(context: dg.OpExecutionContext, home: HomeResource, firehose_s3: S3Resource) -> None:
        with home.open() as opened:
            context.add_output_metadata(asdict(take_deliveries(opened, firehose_s3.get_client())))

    @dg.job
    def take_firehose() -> None:
        """Imports the objects that Firehose has delivered and that have not been taken yet."""
        take_objects()

    @dg.sensor(
        job=take_firehose,
        minimum_interval_seconds=settings.every_minutes * 60,
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def import_firehose(home: HomeResource, firehose_s3: S3Resource) -> dg.RunRequest | dg.SkipReason:
        """Imports Firehose's new objects. A build follows, as after any import."""
        with home.open() as opened:
            waiting = new_deliveries(opened, firehose_s3.get_client())
        # No run key and no cursor: what was taken is on record, and what a failed run left must be asked for again.
        return dg.RunRequest() if waiting else dg.SkipReason("Firehose has delivered nothing new.")

    return dg.Definitions(jobs=[take_firehose], sensors=[import_firehose], resources={"firehose_s3": S3Resource()})
