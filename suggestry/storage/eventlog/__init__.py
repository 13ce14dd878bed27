"""The log of acknowledged writes, the traces of served lists, and the tombstones of erased users."""
