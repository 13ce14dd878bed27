"""Articles from a site's own pages, which its sitemaps list."""
