"""A site's sensors, schedules and jobs, run on demand."""

import dagster as dg

from definitions import everything


class Deployment:
    """Does for one site what the daemon does."""

    def __init__(self, site, instance):
        self.defs, self.instance, self.cursors = everything(site.home), instance, {}

    def tick(self, name):
        sensor = self.defs.resolve_sensor_def(name)
        context = dg.build_sensor_context(
            self.instance, self.cursors.get(name), definitions=self.defs, resources=self.defs.resources
        )
        result = sensor.evaluate_tick(context)
        self.cursors[name] = result.cursor
        return [self.launch(sensor.job_name, request.run_config) for request in result.run_requests]

    def launch(self, job, config=None):
        return self.defs.resolve_job_def(job).execute_in_process(config, instance=self.instance, raise_on_error=False)

    def schedule(self, name):
        schedule = self.defs.resolve_schedule_def(name)
        (request,) = schedule.evaluate_tick(dg.build_schedule_context()).run_requests
        return self.launch(schedule.job_name, request.run_config)

    def materialize(self, asset, **options):
        """As the Materialize button does, with the asset's checks."""
        job = dg.Definitions.merge(self.defs, dg.Definitions(jobs=[dg.define_asset_job("button", [asset])]))
        return job.resolve_job_def("button").execute_in_process(instance=self.instance, **options)

    def decide(self, **config):
        return self.launch("decide", {"ops": {"record_decision": {"config": {"reviewer": "Ada", **config}}}})
