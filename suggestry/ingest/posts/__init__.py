"""Take in what is posted to the API."""
