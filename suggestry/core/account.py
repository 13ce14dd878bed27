"""The name of the operating-system account, as the default reviewer."""

import getpass


def account_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container may run under an id that has no name.
        return "unknown"
