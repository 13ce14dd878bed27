"""What a query is made of. Each operator is a table of the query file, and knows how to run itself."""
