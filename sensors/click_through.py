"""What keeps the asset of daily totals up to date."""

import dagster as dg

from assets.click_through import click_through_job

daily_click_through = dg.ScheduleDefinition(
    name="daily_click_through",
    description="Keeps the click-through totals, just after each UTC day ends.",
    job=click_through_job,
    cron_schedule="10 0 * * *",
    execution_timezone="UTC",
    default_status=dg.DefaultScheduleStatus.RUNNING,
)
