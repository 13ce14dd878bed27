"""Turn cells of text into a table's typed rows, and set the bad rows aside."""
