# Copied to $SUGGESTRY_HOME/dagster/ on first use. Edit the copy to configure that home's Dagster instance.
telemetry:
  enabled: false

nux:
  enabled: false

# Runs start at once. Suggestry's build lock makes them take turns.
run_coordinator:
  module: dagster.core.run_coordinator
  class: DefaultRunCoordinator

# Otherwise every event of a run is printed where `suggestry ui` runs. The UI shows them all either way.
python_logs:
  python_log_level: INFO

# Captured output could hold a user's rows, where nothing would erase them.
compute_logs:
  module: dagster.core.storage.noop_compute_log_manager
  class: NoOpComputeLogManager

retention:
  sensor:
    purge_after_days:
      skipped: 1
