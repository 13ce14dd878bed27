"""A `run` with nothing to do, beside a full one and beside importing Dagster and polars."""

import os
import subprocess
import sys
import time

from benchmarks.commands import suggestry
from benchmarks.timing import race
from suggestry.site.home import HOME_VARIABLE, Home


def main() -> None:
    """Runs in SUGGESTRY_HOME, which should hold imports and no build yet."""
    if HOME_VARIABLE not in os.environ:
        sys.exit(main.__doc__)
    start = time.perf_counter()
    suggestry(Home(), "run")
    full = time.perf_counter() - start
    print(f"{'a full run':44} {full:7.2f} s")
    idle, imports = race(
        {
            "a run with nothing to do": lambda: suggestry(Home(), "run"),
            "import dagster, polars": lambda: subprocess.check_call([sys.executable, "-c", "import dagster, polars"]),
        }
    ).values()
    print(f"{idle / imports:.2f} times the import (target: at most 3), and {idle / full:.2f} of a full run")


if __name__ == "__main__":
    main()
