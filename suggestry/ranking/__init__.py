"""From every model's candidates to one list per user."""
