"""Clients of S3. Arrow reads, and boto3 does what Arrow cannot: find a bucket's region, and abort a failed upload."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import pyarrow as pa
from pyarrow import fs

_CONNECT_SECONDS, _REQUEST_SECONDS = 10, 60


def file_system(bucket: str) -> fs.FileSystem:
    return _file_system(_endpoint(), bucket)


def upload(bucket: str, key: str, content: pa.Buffer) -> None:
    with _as_os_errors():
        _client(_endpoint(), _region(_endpoint(), bucket)).upload_fileobj(pa.BufferReader(content), bucket, key)


def _endpoint() -> str | None:
    """Arrow does not read these variables."""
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
        ignore_configured_endpoint_urls=True,  # Or it might write to another store than Arrow reads from.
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
