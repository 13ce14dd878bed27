"""Read each file format into one shape: cells of text, with the line that each row came from."""
