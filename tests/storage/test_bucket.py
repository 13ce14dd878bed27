"""A lake on S3, when an upload fails or the bucket is in another region."""

from unittest.mock import patch

import boto3
import pytest
from moto.s3.exceptions import S3ClientError
from moto.s3.models import S3Backend
from moto.server import DomainDispatcherApplication

from suggestry.core.errors import StorageError
from suggestry.storage.objects import Bucket

pytestmark = pytest.mark.slow

SEVERAL_PARTS = bytes(11 * 2**20)


def write(bucket, content):
    with bucket.create("file") as file:
        file.write(content)


def test_a_failed_upload_leaves_no_parts_behind(s3):
    bucket = Bucket(s3())
    with (
        patch.object(S3Backend, "upload_part", side_effect=S3ClientError("AccessDenied", "Not now.")),
        pytest.raises(StorageError, match="Could not write s3://"),
    ):
        write(bucket, SEVERAL_PARTS)
    assert not boto3.client("s3").list_multipart_uploads(Bucket=bucket.root.split("/")[2]).get("Uploads")
    write(bucket, SEVERAL_PARTS)
    with bucket.open("file") as file:
        assert file.read() == SEVERAL_PARTS


def test_a_writer_that_fails_leaves_no_half_of_an_object(s3):
    bucket = Bucket(s3())
    with pytest.raises(TypeError):
        write(bucket, "not bytes")
    assert bucket.keys() == set()


def test_a_bucket_in_another_region_is_followed_there(s3):
    bucket, serve = Bucket(s3()), DomainDispatcherApplication.__call__

    def in_ireland(app, request, respond):
        def naming_the_region(status, headers):
            others = [each for each in headers if each[0].lower() != "x-amz-bucket-region"]
            return respond(status, [*others, ("x-amz-bucket-region", "eu-west-1")])

        if "/eu-west-1/" in request["HTTP_AUTHORIZATION"]:
            return serve(app, request, naming_the_region)
        naming_the_region("301 Moved Permanently", [])
        return [b"<Error><Code>PermanentRedirect</Code></Error>"]

    with patch.object(DomainDispatcherApplication, "__call__", in_ireland):
        write(bucket, b"content")
        assert bucket.keys() == {"file"}
        with bucket.open("file") as file:
            assert file.read() == b"content"
