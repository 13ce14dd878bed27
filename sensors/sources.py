"""The sensors and jobs of the sources that data arrives from: feeds, Firehose and the inbox."""

from dataclasses import asdict

import dagster as dg

from resources.home import HomeResource
from sensors.polling import connector_definitions, polling_sensor
from suggestry.ingest.feeds.polling import FEEDS
from suggestry.ingest.files.inbox import Receipt, discard_receipts, unreported_receipts
from suggestry.ingest.firehose.importing import take_deliveries
from suggestry.ingest.firehose.listing import describe_strays, look
from suggestry.site.home import Home


def source_definitions(home: Home) -> dg.Definitions:
    feeds, firehose = home.settings.feeds, home.settings.firehose
    return dg.Definitions.merge(
        dg.Definitions(jobs=[inbox_report], sensors=[_report_inbox(home)]),
        connector_definitions(home, FEEDS, feeds.every_minutes * 60) if feeds.urls else dg.Definitions(),
        _firehose(firehose.every_minutes * 60) if firehose.url else dg.Definitions(),
    )


def _receipts(home: Home) -> list[Receipt]:
    with home.state.read() as db:
        return unreported_receipts(db)


@dg.op
def report_files(context: dg.OpExecutionContext, home: HomeResource) -> None:
    with home.open() as opened:
        receipts = _receipts(opened)
        for receipt in receipts:
            (context.log.error if receipt.refused else context.log.info)(receipt.text)
        refusals = [receipt.text for receipt in receipts if receipt.refused]
        counts = {"imported": len(receipts) - len(refusals), "refused": len(refusals)}
        context.instance.add_run_tags(context.run_id, {name: str(count) for name, count in counts.items()})
        with opened.state.write() as db:
            discard_receipts(db, receipts)
    if refusals:
        raise dg.Failure("\n\n".join(refusals))


@dg.job
def inbox_report() -> None:
    """Shows what the inbox has imported and refused since the last report, and fails if it refused anything."""
    report_files()


def _report_inbox(home: Home) -> dg.SensorDefinition:
    return polling_sensor(
        home,
        "report_inbox",
        "Starts a report once the inbox has imported or refused a file, whichever run emptied it.",
        lambda opened: [receipt.key for receipt in _receipts(opened)],
        job_name=inbox_report.name,
        seconds=60,
        idle="Every file has been reported.",
    )


def _firehose(seconds: int) -> dg.Definitions:
    from dagster_aws.s3 import S3Resource  # Imported here, since it is slow to load and only Firehose needs it.

    @dg.op
    def take_objects(context: dg.OpExecutionContext, home: HomeResource, firehose_s3: S3Resource) -> None:
        with home.open() as opened:
            context.add_output_metadata(asdict(take_deliveries(opened, firehose_s3.get_client())))

    @dg.job
    def take_firehose() -> None:
        """Imports the objects that Firehose has delivered and that have not been taken yet."""
        take_objects()

    @dg.sensor(job=take_firehose, minimum_interval_seconds=seconds, default_status=dg.DefaultSensorStatus.RUNNING)
    def import_firehose(
        context: dg.SensorEvaluationContext, home: HomeResource, firehose_s3: S3Resource
    ) -> dg.RunRequest | dg.SkipReason:
        """Imports Firehose's new objects. A build follows, as after any import."""
        with home.open() as opened:
            if opened.is_locked():
                return dg.SkipReason("An import or a build is under way.")
            found = look(opened, firehose_s3.get_client(), context.cursor or "")
        context.update_cursor(found.resume_after)
        if found.new:  # With no run key, so that objects which a failed run left are asked for again.
            return dg.RunRequest()
        return dg.SkipReason(describe_strays(found.strays) if found.strays else "Firehose has delivered nothing new.")

    return dg.Definitions(jobs=[take_firehose], sensors=[import_firehose], resources={"firehose_s3": S3Resource()})
