"""Import files, from the command line or the inbox."""
