"""A `run` with nothing to do, beside a full one and beside importing Dagster and polars."""

import os
import subprocess
import sys
import time

from benchmarks.timing import race


def execute(*arguments: str) -> None:
    subprocess.run([sys.executable, *arguments], check=True, stdout=subprocess.DEVNULL)


def main() -> None:
    """Runs in SUGGESTRY_HOME, which should hold imports and no build yet."""
    if "SUGGESTRY_HOME" not in os.environ:
        sys.exit(main.__doc__)
    start = time.perf_counter()
    execute("-m", "cli", "run")
    full = time.perf_counter() - start
    print(f"{'a full run':44} {full:7.2f} s")
    idle, imports = race(
        {
            "a run with nothing to do": lambda: execute("-m", "cli", "run"),
            "import dagster, polars": lambda: execute("-c", "import dagster, polars"),
        }
    ).values()
    print(f"{idle / imports:.2f} times the import (target: at most 3), and {idle / full:.2f} of a full run")


if __name__ == "__main__":
    main()
