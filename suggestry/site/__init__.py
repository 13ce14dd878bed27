"""A site's home folder, which opens its lake and its database, and its settings."""
