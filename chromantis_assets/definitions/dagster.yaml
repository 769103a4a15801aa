# Dagster's settings for this home. Chromantis writes this file once; your changes stay.
telemetry:
  enabled: false
nux:
  enabled: false
python_logs:
  managed_python_loggers: [chromantis_assets, chromantis_models]
  python_log_level: INFO
run_monitoring:
  enabled: true # enforces the time limits of runs
run_coordinator:
  module: chromantis_assets.definitions.run_queue
  class: RunQueue
  config:
    max_concurrent_runs: 1 # of research, as one fit already uses every core; this week's runs never wait for it
    fits_per_run: 30 # a backfill's folds share a run up to this many, and a fold's seeds always do
