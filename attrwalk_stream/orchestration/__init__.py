"""The ingest loop, and the Prefect flows and deployments around it."""

import os

from attrwalk_stream.folders import folder_instead_of

# Prefect reads these on import. Telemetry stays off unless the user turns it on.
for name, value in {
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_SERVER_EPHEMERAL_ENABLED": "true",
    "PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS": "180",
}.items():
    os.environ.setdefault(name, value)

if "PREFECT_HOME" not in os.environ and (home := folder_instead_of("~/.prefect", "prefect")):
    os.environ["PREFECT_HOME"] = str(home)
    if os.access(profiles := os.path.expandvars("$HOME/.prefect/profiles.toml"), os.R_OK):
        os.environ.setdefault("PREFECT_PROFILES_PATH", profiles)  # it may name the server
