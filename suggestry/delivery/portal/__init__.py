"""What the portal, the newsfeed and the e-mail digest share."""
