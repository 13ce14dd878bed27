"""The Suggestry library: everything but the orchestration and the HTTP service."""

import os

from suggestry.core.caches import provide_caches

# These libraries report usage to their makers by default. Some read their switch only once, when they are imported.
for _switch in ("ORT_DISABLE_TELEMETRY", "HF_HUB_DISABLE_TELEMETRY", "DAGSTER_DISABLE_TELEMETRY"):
    os.environ.setdefault(_switch, "1")

provide_caches()
