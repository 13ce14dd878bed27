"""The job that `suggestry run` corresponds to."""

import dagster as dg

from assets.runner import Runner
from resources.home import HomeResource
from suggestry.pipeline.lifecycle import begin_build
from suggestry.releases.gate import Status

BUILD_JOB = "build"


class BuildConfig(dg.Config):
    latest: bool = False
    """Take in the inbox, and all that has been posted, even while a fix is awaited."""


def build_job(pipeline: dg.Definitions) -> dg.JobDefinition:
    @dg.op
    def bring_up_to_date(context: dg.OpExecutionContext, config: BuildConfig, home: HomeResource) -> None:
        with home.open() as opened, opened.lock():
            begin_build(opened, latest=config.latest)
            runner = Runner(opened, pipeline, context.instance, context.log.info)
            current = runner.run()
        (context.log.warning if current.status is Status.BLOCKED else context.log.info)(current.summary)
        context.add_output_metadata({"computed": len(runner.computed), "candidate": current.candidate})

    @dg.job(name=BUILD_JOB)
    def build() -> None:
        """Computes only what is out of date, runs the checks and stops at the gate, as `suggestry run` does."""
        bring_up_to_date()

    return build
