"""From the models' candidates to one list per user: rankers, their evaluation, list rules and Who To Follow."""
