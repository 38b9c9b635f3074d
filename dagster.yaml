# Read by a bare `dagster dev` in this folder. `aml ui` keeps its own instance in the state.
telemetry:
  enabled: false
