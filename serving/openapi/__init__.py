"""The OpenAPI document, and the reference that a browser makes of it."""
