"""What is true right now: the log of posted changes, and the lists that follow from it and the live release."""
