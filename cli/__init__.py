"""The `suggestry` command: a module for each group of subcommands, which parse options and print results."""
