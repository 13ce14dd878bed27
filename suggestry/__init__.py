"""The Suggestry library: everything but the orchestration and the HTTP service."""

from suggestry.core.caches import provide_caches

provide_caches()
