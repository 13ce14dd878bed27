"""Get lists to readers: an API worker, and what the readers' pages, the console and the digest ask of it."""
