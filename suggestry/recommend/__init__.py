"""A request for a list, in stages. `stages` has their order, and `routes` what each list is made of."""
