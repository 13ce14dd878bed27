"""One module per step, so that a step's fingerprint covers only the code that it runs."""
