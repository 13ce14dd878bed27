"""A fallback folder for Numba's compiled code, for when the install and the user's cache folder are read-only."""

import atexit
import os
import shutil
import stat
import tempfile
from pathlib import Path


def provide_caches() -> None:
    """Make sure that Numba has a writable cache folder. Call it before Numba is imported, which fails without one."""
    if _can_write(Path(__file__).with_name("__pycache__")) or "NUMBA_CACHE_DIR" in os.environ:
        return
    # Not `Path.home`, which raises for an account that has no name.
    own = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "numba")  # noqa: PTH111
    if not (own.is_absolute() and _can_write(own)):
        os.environ["NUMBA_CACHE_DIR"] = str(_private_folder() / "numba")


def _can_write(folder: Path) -> bool:
    """Whether the folder can be written to, or made."""
    nearest = next(each for each in (folder, *folder.parents) if os.access(each, os.F_OK))
    return nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)


def _private_folder() -> Path:
    """A temporary folder that only this account can write to, since Numba runs the code that it finds there.

    The same folder is reused by later commands, unless another account owns it or has access to it.
    """
    folder = Path(tempfile.gettempdir(), f"suggestry-cache-{os.getuid()}")
    try:
        folder.mkdir(mode=0o700)
    except FileExistsError:
        found = folder.lstat()
        if found.st_uid != os.getuid() or not stat.S_ISDIR(found.st_mode) or found.st_mode & 0o077:
            folder = Path(tempfile.mkdtemp(prefix="suggestry-cache-"))
            atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder
