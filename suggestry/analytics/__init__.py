"""What became of the lists that were served, and SQL over everything else."""
