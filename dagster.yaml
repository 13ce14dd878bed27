# Copied to $SUGGESTRY_HOME/dagster/ on first use. Edit the copy to configure that home's Dagster instance.
telemetry:
  enabled: false

nux:
  enabled: false

# Suggestry uses neither, and each would poll all day.
auto_materialize:
  enabled: false
  use_sensors: false
freshness:
  enabled: false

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
