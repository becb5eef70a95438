"""Settings that recuse's dependencies read from the environment, some of them as they are imported."""

import os

# Users hold privileged documents, so no dependency reports usage to its makers.
NO_TELEMETRY = {
    "DO_NOT_TRACK": "1",
    "DVC_NO_ANALYTICS": "1",
    "GX_ANALYTICS_ENABLED": "false",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
}
DEFAULTS = {
    "HF_HUB_VERBOSITY": "error",
    "MLFLOW_DISABLE_AGENT_HINT": "true",
    "MLFLOW_LOGGING_LEVEL": "WARNING",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "TRANSFORMERS_VERBOSITY": "error",
}


def prepare_environment() -> None:
    os.environ.update(NO_TELEMETRY)
    for name, value in DEFAULTS.items():
        os.environ.setdefault(name, value)
