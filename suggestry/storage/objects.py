"""The object store that holds a lake's bytes: a folder, or a prefix on S3. Neither is asked to rename or to append."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyarrow import fs

from suggestry.core.errors import DamagedError, StorageError

_CONNECT_SECONDS, _REQUEST_SECONDS = 10, 60


class MissingError(DamagedError):
    pass


class Objects(ABC):
    """An object store. Each kind is plain data, so it can be sent to another process."""

    @abstractmethod
    def url(self, key: str = "") -> str: ...

    @property
    @abstractmethod
    def _files(self) -> fs.FileSystem: ...

    @abstractmethod
    def create(self, key: str) -> AbstractContextManager[pa.NativeFile]:
        """Open a new object for writing. It is durable when the block ends, and deleted if the block fails."""

    @contextmanager
    def open(self, key: str) -> Iterator[pa.NativeFile]:
        with self._failing_to("read", key):
            try:
                file = self._files.open_input_file(self._path(key))
            except FileNotFoundError:
                raise MissingError(f"{self.url(key)} is missing.") from None
            with file:
                yield file

    def modified_at(self, key: str) -> datetime | None:
        """When an object was last written, or None if there is no such object."""
        with self._failing_to("read", key):
            moment: datetime | None = self._files.get_file_info(self._path(key)).mtime
        return moment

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
    """A prefix on S3. Arrow reads it, and boto3 finds its region and uploads, since Arrow cannot abort an upload."""

    root: str

    def url(self, key: str = "") -> str:
        return f"{self.root}/{key}".removesuffix("/")

    @property
    def _files(self) -> fs.FileSystem:
        return _file_system(_endpoint(), self._name)

    @property
    def _name(self) -> str:
        return self._path("").partition("/")[0]

    @contextmanager
    def create(self, key: str) -> Iterator[pa.NativeFile]:
        with self._failing_to("write", key):
            yield (content := pa.BufferOutputStream())
            client = _client(_endpoint(), _region(_endpoint(), self._name))
            with _as_os_errors():
                client.upload_fileobj(
                    pa.BufferReader(content.getvalue()), self._name, self._path(key).partition("/")[2]
                )


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _endpoint() -> str | None:
    """The endpoint that AWS's environment variables name. Arrow does not read them itself."""
    return os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")


@cache
def _file_system(endpoint: str | None, bucket: str) -> fs.FileSystem:
    return fs.S3FileSystem(
        endpoint_override=endpoint,
        region=_region(endpoint, bucket),
        connect_timeout=_CONNECT_SECONDS,
        request_timeout=_REQUEST_SECONDS,
    )


@cache
def _region(endpoint: str | None, bucket: str) -> str:
    client = _client(endpoint, os.environ.get("AWS_REGION"))
    with _as_os_errors():
        try:
            reply = client.head_bucket(Bucket=bucket)
        except client.exceptions.ClientError as refusal:  # A role that is kept to a prefix is still told the region.
            if (reply := refusal.response)["ResponseMetadata"]["HTTPStatusCode"] >= 500:
                raise
    return str(reply["ResponseMetadata"]["HTTPHeaders"].get("x-amz-bucket-region", client.meta.region_name))


@cache
def _client(endpoint: str | None, region: str | None) -> Any:
    import boto3  # Slow to import, and a lake in a folder has no use for it.
    from botocore.config import Config

    config = Config(
        connect_timeout=_CONNECT_SECONDS,
        read_timeout=_REQUEST_SECONDS,
        retries={"mode": "standard"},
        ignore_configured_endpoint_urls=True,  # Otherwise boto3 might use another store than Arrow does.
        request_checksum_calculation="when_required",  # Not every store that speaks S3 takes the newer checksums.
    )
    return boto3.Session().client("s3", region, endpoint_url=endpoint, config=config)


@contextmanager
def _as_os_errors() -> Iterator[None]:
    from botocore.exceptions import BotoCoreError, ClientError

    try:
        yield
    except (BotoCoreError, ClientError) as error:
        raise OSError(str(error)) from error
