"""The demo, from a fresh copy with no compiled kernels to its links, beside the same for another commit."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import typer

from cli.processes import python_module

PROJECT = Path(__file__).parent.parent


def seconds_to_links(commit: str) -> list[float]:
    """To the links of the running site, and to the last one, which is that of the candidate that awaits review.

    Both commits use this environment's libraries, so their download is not counted.
    """
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.check_output(["git", "-C", PROJECT, "archive", commit])
        (copy := Path(folder, "copy")).mkdir()
        subprocess.run(["tar", "-x", "-C", copy], input=archive, check=True)
        env = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
        options: dict[str, Any] = {"env": env | {"PYTHONPATH": str(copy)}, "cwd": folder, "stdout": subprocess.PIPE}
        start, seconds = time.perf_counter(), []
        with python_module("cli", "demo", "--home", Path(folder, "home"), **options) as demo:
            for marker in (b"The API:", b"Ctrl-C stops the demo"):
                if not any(marker in line for line in demo.stdout or ()):
                    sys.exit(f"The demo of {commit} stopped before its links.")
                seconds.append(time.perf_counter() - start)
    return seconds


def main(other: str, commit: str = "HEAD", rounds: int = 1) -> None:
    """OTHER is the commit to compare with. Changes that are not committed do not count."""
    ours, theirs = np.median([[seconds_to_links(commit), seconds_to_links(other)] for _ in range(rounds)], axis=0)
    for name, mine, peer in zip(("The site's links", "The last link"), ours, theirs, strict=True):
        print(f"{name:18}{commit}: {mine:.1f} s; {other}: {peer:.1f} s; ratio {mine / peer:.2f}")


if __name__ == "__main__":
    typer.run(main)
