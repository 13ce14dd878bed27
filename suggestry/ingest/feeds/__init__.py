"""Import articles from feeds and from WordPress exports."""
