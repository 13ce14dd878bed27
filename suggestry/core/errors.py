"""Errors whose message is written for the user."""


class SuggestryError(Exception):
    """Something was refused or failed, and the message says why and what to do about it."""


class BlockedError(SuggestryError):
    """A candidate cannot go live because a sanity check has not passed."""


class StorageError(SuggestryError):
    """The lake or the state database failed. What was committed before is safe, and the work can be tried again."""


class DamagedError(SuggestryError):
    """A file of the lake is missing, or is not as it was written."""
