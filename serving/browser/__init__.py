"""The widget, and what makes a key safe to publish."""
