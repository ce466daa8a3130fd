"""boto3 against a real S3 server, which checks every signature itself."""

import io
import random
from contextlib import closing

import pytest
from boto3.s3.transfer import TransferConfig
from botocore.exceptions import ClientError

from harness.aws import ID, SECRET, aws_keys, sdk_client, serve_aws
from harness.seaweed import Seaweed
from harness.upstream import API

KEYS = aws_keys("s3", temporary=False)
PART = 5 * 1024 * 1024
NAME = "a folder/Grüße +&=%41 (1)~.bin"
BY_PATH = {"addressing_style": "path"}


@pytest.fixture
def seaweed(egress, identity, tmp_path):
    with closing(Seaweed(tmp_path, identity, KEYS[ID], KEYS[SECRET])) as server:
        egress.pins[API] = server.address
        yield server


@pytest.mark.heavy
def test_a_multipart_upload_is_streamed_and_accepted(egress, seaweed):
    serve_aws(egress, KEYS, sections={"limits": {"buffered_body_bytes": "64KiB"}})
    s3 = sdk_client(egress, "s3", s3=BY_PATH)
    data = random.Random(1).randbytes(2 * PART + 1000)
    seaweed.await_start()

    s3.create_bucket(Bucket="bucket")
    s3.put_object(Bucket="bucket", Key="first", Body=b"one at a time, until there is a volume")
    parts = TransferConfig(multipart_threshold=PART, multipart_chunksize=PART)
    s3.upload_fileobj(io.BytesIO(data), "bucket", NAME, Config=parts)
    stored = s3.get_object(Bucket="bucket", Key=NAME)
    assert stored["ETag"].endswith('-3"')
    assert stored["Body"].read() == data

    hashing = sdk_client(
        egress,
        "s3",
        s3=BY_PATH | {"payload_signing_enabled": True},
        request_checksum_calculation="when_required",
    )
    hashing.put_object(Bucket="bucket", Key="hashed", Body=data[:PART])
    listing = s3.list_objects_v2(Bucket="bucket", Prefix="a folder/Grüße +")
    assert [entry["Key"] for entry in listing["Contents"]] == [NAME]

    egress.write_keys(**KEYS | {SECRET: aws_keys("wrong")[SECRET]})
    egress("reload")
    with pytest.raises(ClientError, match="SignatureDoesNotMatch"):
        s3.list_buckets()
