"""Where a lake's bytes are: in a folder, or under a prefix on S3. Neither is asked to rename or to append."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
from pyarrow import fs

from suggestry.errors import DamagedError, StorageError
from suggestry.storage import s3


class MissingError(DamagedError):
    pass


class Objects(ABC):
    """Each kind is plain data, so it can be sent to another process."""

    @abstractmethod
    def url(self, key: str = "") -> str: ...

    @property
    @abstractmethod
    def _files(self) -> fs.FileSystem: ...

    @abstractmethod
    def create(self, key: str) -> AbstractContextManager[pa.NativeFile]:
        """The object is durable when the block ends. If that fails, no part of it is left."""

    @contextmanager
    def open(self, key: str) -> Iterator[pa.NativeFile]:
        with self._failing_to("read", key):
            try:
                file = self._files.open_input_file(self._path(key))
            except FileNotFoundError:
                raise MissingError(f"{self.url(key)} is missing.") from None
            with file:
                yield file

    def keys(self) -> set[str]:
        root = self._path("")
        with self._failing_to("list", ""):
            found = self._files.get_file_info(fs.FileSelector(root, allow_not_found=True, recursive=True))
        return {entry.path.removeprefix(f"{root}/") for entry in found if entry.is_file}

    def delete(self, key: str) -> None:
        with self._failing_to("delete", key), suppress(FileNotFoundError):
            self._files.delete_file(self._path(key))

    def _path(self, key: str) -> str:
        return self.url(key).removeprefix("s3://")

    @contextmanager
    def _failing_to(self, act: str, key: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise StorageError(f"Could not {act} {self.url(key)}: {error}") from error


@dataclass(frozen=True)
class Folder(Objects):
    root: Path

    def url(self, key: str = "") -> str:
        return (self.root / key).as_posix()

    @property
    def _files(self) -> fs.FileSystem:
        return fs.LocalFileSystem()

    @contextmanager
    def create(self, key: str) -> Iterator[pa.NativeFile]:
        path = self.root / key
        with self._failing_to("write", key):
            new = [folder for folder in path.parents if not folder.exists()]
            path.parent.mkdir(parents=True, exist_ok=True)
            try:
                with self._files.open_output_stream(self._path(key), None) as file:
                    yield file
            except BaseException:
                path.unlink(missing_ok=True)  # On a full disk, half a file would keep it full.
                raise
            for changed in (path, path.parent, *(folder.parent for folder in new)):
                sync(changed)

    def delete(self, key: str) -> None:
        super().delete(key)
        with suppress(OSError):  # The folder goes with its last file.
            (self.root / key).parent.rmdir()


@dataclass(frozen=True)
class Bucket(Objects):
    """The credentials are found as AWS's own tools find them. Only a variable can give an endpoint."""

    root: str

    def url(self, key: str = "") -> str:
        return f"{self.root}/{key}".removesuffix("/")

    @property
    def _files(self) -> fs.FileSystem:
        return s3.file_system(self._name)

    @property
    def _name(self) -> str:
        return self._path("").partition("/")[0]

    @contextmanager
    def create(self, key: str) -> Iterator[pa.NativeFile]:
        with self._failing_to("write", key):
            yield (content := pa.BufferOutputStream())
            s3.upload(self._name, self._path(key).partition("/")[2], content.getvalue())


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
