telemetry:
  enabled: false
nux:
  enabled: false
# Steps log through Dagster's events. Capturing the console too would start two processes a step.
compute_logs:
  module: dagster._core.storage.noop_compute_log_manager
  class: NoOpComputeLogManager
