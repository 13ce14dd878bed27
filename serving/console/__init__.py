"""The console, in which admins and editors see how lists do, and steer them."""
