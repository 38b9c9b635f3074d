telemetry:
  enabled: false
nux:
  enabled: false
# Steps log through Dagster's events. Capturing the console too would start two processes a step.
compute_logs:
  module: dagster._core.storage.noop_compute_log_manager
  class: NoOpComputeLogManager
# Heavy steps share one pool, so that two runs never share a GPU or exhaust the memory.
concurrency:
  pools:
    default_limit: 1
run_monitoring:
  free_slots_after_run_end_seconds: 60
