"""The Suggestry library: everything but the orchestration and the HTTP service."""
