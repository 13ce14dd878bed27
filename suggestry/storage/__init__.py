"""The lake of write-once files, and the state database that commits them."""
