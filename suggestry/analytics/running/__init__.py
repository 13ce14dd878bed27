"""The running totals behind the console's overview, which the service keeps up as lists and feedback come."""
