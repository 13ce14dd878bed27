"""Search and likeness of items by their text: terms, embeddings, the full-text index and near-duplicate titles."""
