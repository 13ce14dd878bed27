"""What is being read now: the latest reads in order, and each item's heat. It knows users and items by number."""
