# Dagster's settings for this home. Chromantis writes this file once; your changes stay.
telemetry:
  enabled: false
nux:
  enabled: false
python_logs:
  managed_python_loggers: [chromantis_assets]
  python_log_level: INFO
concurrency:
  runs:
    max_concurrent_runs: 1 # one fit already uses every core
