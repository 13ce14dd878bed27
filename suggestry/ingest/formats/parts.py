"""Unpack a folder, a ZIP archive or a gzipped file into its parts, within limits on size."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from gzip import GzipFile
from pathlib import Path
from typing import IO, cast
from urllib.parse import unquote
from zipfile import ZipFile

from suggestry.core.formats import is_gzipped
from suggestry.ingest.formats.sheets import UnreadableError

Opener = Callable[[Path], IO[bytes]]
"""Opens a file for reading. The command line passes one that draws a progress bar."""

MAX_MEMBERS = 10_000
MAX_EXPANSION = 200
"""How many times its own size a file may unpack to, once that is over `_HARMLESS_BYTES`."""
_HARMLESS_BYTES = 100_000_000
_PACKED = (".zip", ".gz", ".xlsx")
_PARTITION = re.compile(r"(\w+)=(.*)")


@dataclass(frozen=True)
class Part:
    path: Path
    """For a member of an archive, the archive's path followed by the member's."""
    open: Callable[[], IO[bytes]]

    @property
    def partitions(self) -> dict[str, str]:
        """The Hive partitions that the path names.

        >>> Part(Path("log/day=2024-03-01/event=sign%20up/0.csv"), open).partitions
        {'day': '2024-03-01', 'event': 'sign up'}
        """
        found = filter(None, map(_PARTITION.fullmatch, self.path.parent.parts))
        return {each[1]: unquote(each[2]).replace("__HIVE_DEFAULT_PARTITION__", "") for each in found}


def parts_of(path: Path, opener: Opener) -> Iterator[Part]:
    """A plain file is its own only part."""
    if path.is_dir():
        for each in sorted(path.rglob("*")):
            if each.is_file() and _holds_data(each.relative_to(path)):
                yield from parts_of(each, opener)
    elif path.suffix.lower() == ".zip":
        with path.open("rb") as file, open_archive(file) as archive:
            members = [each for each in archive.infolist() if not each.is_dir() and _holds_data(Path(each.filename))]
            for member in sorted(members, key=lambda each: each.filename):
                if member.filename.lower().endswith(_PACKED) or member.flag_bits & 1:
                    raise UnreadableError(f"{member.filename} in it is packed again or encrypted. Unpack the archive")
                yield Part(Path(f"{path}/{member.filename}"), partial(archive.open, member))
    else:
        yield Part(path, partial(opener, path))


def open_archive(file: IO[bytes]) -> ZipFile:
    """The sizes that an archive states can be trusted, since `zipfile` reads no further."""
    size, archive = file.seek(0, 2), ZipFile(file)
    if len(members := archive.infolist()) > MAX_MEMBERS:
        raise UnreadableError(f"it holds more than {MAX_MEMBERS:,} files. Unpack it, and import the folder")
    limit_expansion(size, sum(each.file_size for each in members))
    return archive


def unzipped(path: Path, file: IO[bytes]) -> IO[bytes]:
    """The content of the file that was opened at `path`, which may be gzipped."""
    if not is_gzipped(path):
        return file
    # Gzip states no size that can be trusted. Measuring it first is far quicker than parsing it up to the limit.
    content = GzipFile(fileobj=file)
    while content.read(2**20):
        limit_expansion(file.tell(), content.tell())
    content.rewind()
    return cast(IO[bytes], content)


def limit_expansion(packed: int, unpacked: int) -> None:
    if unpacked > max(_HARMLESS_BYTES, MAX_EXPANSION * packed):
        raise UnreadableError(f"it would unpack to over {MAX_EXPANSION} times its size")


def _holds_data(path: Path) -> bool:
    """Not `_SUCCESS`, `.part-0.crc`, `_temporary/` or `__MACOSX/`."""
    return not any(name.startswith(("_", ".")) and not _PARTITION.fullmatch(name) for name in path.parts)
