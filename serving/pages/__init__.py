"""The pages for readers: the portal, the newsfeed, and where an e-mail's links lead."""
