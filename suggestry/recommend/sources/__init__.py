"""Where candidates come from. A source takes a request, and gives items best first."""
