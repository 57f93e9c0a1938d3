# Copy this to dagster/dagster.yaml in the home of every machine. docs/workers.md explains it.
storage:
  postgres:
    postgres_url:
      env: AUTOCAPTION_POSTGRES_URL
run_launcher:
  module: autocaption_dagster.jobs.workers
  class: Launcher
  config:
    broker:
      env: AUTOCAPTION_REDIS_URL
    backend:
      env: AUTOCAPTION_REDIS_URL
    default_queue: inference
concurrency:
  runs:
    max_concurrent_runs: -1  # Runs wait in Celery's queues, and each worker takes one at a time.
run_monitoring:
  enabled: true
  start_timeout_seconds: 0  # That wait may be long.
run_retries:  # A run whose worker died goes to another, which skips the videos that were finished.
  enabled: true
  max_retries: 3
  retry_on_asset_or_op_failure: false
telemetry:
  enabled: false
nux:
  enabled: false
python_logs:
  managed_python_loggers: [autocaption]
  python_log_level: INFO
