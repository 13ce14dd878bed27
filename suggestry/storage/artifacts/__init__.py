"""What a build computes: nodes, their results and fingerprints, and the planner that says which are due."""
