"""Taking a site's files in: reading them, recording them, and the inbox."""
