"""`suggestry stream`."""

import typer

commands = typer.Typer()
