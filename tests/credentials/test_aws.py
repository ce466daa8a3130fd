"""Requests that an SDK signed with stand-ins reach AWS signed with the real key."""

import hashlib
import json
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta, timezone
from urllib.parse import quote

import pytest
from botocore.exceptions import ClientError

from harness.aws import (
    ID,
    KEYS,
    SECRET,
    SESSION,
    aws_keys,
    bedrock_word,
    check_signature,
    sdk_client,
    serve_aws,
    signed,
)
from harness.http2 import dial, request_fields
from harness.keys import MARK, bearer
from harness.upstream import API, DOCS
from harness.waiting import PATIENCE, wait_for
from http1 import format_chunk, format_last_chunk
from provider import Request

URL = f"https://{API}"
HASH = "X-Amz-Content-Sha256"
MODEL = "arn:aws:bedrock:eu-west-1:123456789012:inference-profile/acme.model-v1:0"


def call(proxy, method="GET", target="/", body=b"", **options):
    fields = signed(proxy.tokens[ID], method, target, body, **options)
    return proxy.request(method, URL + target, fields, body or None)


def process_output(keys: dict[str, str], lifetime: timedelta) -> str:
    names = {ID: "AccessKeyId", SECRET: "SecretAccessKey", SESSION: "SessionToken"}
    expiry = (datetime.now(timezone.utc) + lifetime).isoformat()
    return json.dumps({names[name]: keys[name] for name in keys} | {"Expiration": expiry})


def test_boto3_streams_from_bedrock(egress, upstream):
    serve_aws(egress)
    upstream.hold("/model/")
    converse = sdk_client(egress, "bedrock-runtime").converse_stream
    messages = [{"role": "user", "content": [{"text": "Grüß dich"}]}]

    with ThreadPoolExecutor() as pool:
        answer = pool.submit(converse, modelId=MODEL, messages=messages)
        held = upstream.take()
        assert json.loads(held.read_body())["messages"] == messages
        held.begin("application/vnd.amazon.eventstream")
        events = iter(answer.result(PATIENCE)["stream"])
    for word in ("one", "two"):
        held.write(bedrock_word(word))
        assert next(events)["contentBlockDelta"]["delta"]["text"] == word
    held.end()

    assert list(events) == []
    assert held.request.target == f"/model/{quote(MODEL, safe='')}/converse-stream"
    check_signature(held.request)
    assert egress.audit(1)[0]["credential"] == ID


def test_odd_targets_and_fields_travel_unchanged_and_verify(egress, upstream):
    proxy = serve_aws(egress)
    targets = ["/", "/a%20b/%C3%A9/", "/a//b/./c/../d", "/?b=2&a-b=&a=z&a=%2F%20", "/k?uploads"]
    fields = {"X-Amz-Meta-Note": "two   spaces", "Accept-Encoding": "br, gzip", "Range": "bytes=1-"}

    for service in ("bedrock", "s3"):
        for target in targets:
            assert call(proxy, "GET", target, headers=fields, service=service).status == 200
            assert upstream.last.target == target
            check_signature(upstream.last)


def test_the_time_and_the_session_token_are_ours(egress, upstream):
    keys = aws_keys("lasting", temporary=False)
    proxy = serve_aws(egress, keys)
    theirs = {"X-Amz-Date": "20990101T000000Z", "X-Amz-Security-Token": "left-over"}

    assert proxy.get(URL + "/", signed(proxy.tokens[ID]) | theirs).status == 200
    check_signature(upstream.last, keys)
    sent = datetime.strptime(upstream.last.header("X-Amz-Date"), "%Y%m%dT%H%M%S%z")
    assert abs(sent - datetime.now(timezone.utc)) < timedelta(minutes=1)


def test_http2_on_both_sides_is_signed_with_its_authority_as_the_host(egress, origin):
    proxy = serve_aws(egress)
    fields = signed(proxy.tokens[ID], "POST", "/a?b=c", b"body")
    stream = dial(proxy).open()
    stream.send_head(request_fields("POST", "/a?b=c") + [(n.lower(), fields[n]) for n in fields])
    stream.write(b"body", end=True)

    seen = next(origin.calls())
    fields = [("host", seen.head[":authority"]), *seen.head.items()]
    check_signature(Request(f"POST {seen.head[':path']} HTTP/2", fields, seen.whole()))


def test_a_chunked_body_is_gathered_and_hashed(egress, upstream):
    proxy = serve_aws(egress)
    connection = proxy.tunnel(API)
    fields = signed(proxy.tokens[ID], "POST", "/", b"one two") | {"Transfer-Encoding": "chunked"}
    connection.send_request("POST", "/", fields | {"Expect": "100-continue"})

    assert connection.response_head().status == 100
    connection.send(format_chunk(b"one ") + format_chunk(b"two") + format_last_chunk())
    assert connection.response().status == 200
    assert upstream.last.body == b"one two"
    check_signature(upstream.last)


def test_only_a_body_whose_hash_is_not_declared_is_held_and_limited(egress, upstream):
    limit = 128 * 1024
    proxy = serve_aws(egress, sections={"limits": {"buffered_body_bytes": "128KiB"}})
    body = b"x" * (limit + 1)

    assert call(proxy, "POST", body=body[:limit]).status == 200
    check_signature(upstream.last)
    connection = proxy.tunnel(API)
    fields = signed(proxy.tokens[ID], "POST") | {"Content-Length": str(len(body))}
    refused = connection.request("POST", "/", fields)
    assert refused.refusal == (413, "body_too_large")
    assert "limits.buffered_body_bytes" in refused.error["message"]
    assert len(upstream.requests) == 1

    digest = hashlib.sha256(body).hexdigest()
    for declared in (digest, "UNSIGNED-PAYLOAD", "STREAMING-UNSIGNED-PAYLOAD-TRAILER"):
        connection = proxy.tunnel(API)
        connection.send_request("PUT", "/held", fields | {HASH: declared})
        connection.send(body[:5])
        held = upstream.take()
        assert held.stream.read(5) == body[:5]
        connection.send(body[5:])
        held.request.body = body[:5] + held.stream.read(len(body) - 5)
        check_signature(held.request)
        held.drop()


def test_what_cannot_be_signed_again_is_refused_with_the_reason(egress, upstream):
    proxy = serve_aws(egress)
    token = proxy.tokens[ID]
    usual = signed(token)
    authorization = usual["Authorization"]
    cases = [
        ({HASH: "STREAMING-AWS4-HMAC-SHA256-PAYLOAD"}, "chunk"),
        ({HASH: "STREAMING-AWS4-HMAC-SHA256-EVENTS"}, "event"),
        ({"Authorization": authorization.replace("HMAC", "ECDSA-P256")}, "SigV4a"),
        ({"Authorization": f"AWS {token}:c2lnbmF0dXJl"}, "Version 2"),
        ({"Authorization": authorization.replace("/eu-west-1/", "//")}, "region"),
    ]
    for fields, reason in cases:
        response = proxy.get(URL + "/", usual | fields)
        assert response.refusal == (403, "cannot_sign")
        assert reason in response.error["message"]

    for version in ("s3v4", "s3"):
        s3 = sdk_client(egress, "s3", signature_version=version, s3={"addressing_style": "path"})
        response = proxy.get(s3.generate_presigned_url("get_object", {"Bucket": "b", "Key": "k"}))
        assert response.refusal == (403, "cannot_sign")
        assert "presigned" in response.error["message"]
    assert upstream.requests == []


def test_the_key_signs_only_for_its_token_hosts_and_scope(egress, upstream):
    proxy = serve_aws(egress, paths=["/model/*"])
    token, foreign = proxy.tokens[ID], "AKIASOMEBODYELSES000"
    cases = [
        (URL + "/model/", signed(foreign), "foreign_credential"),
        (URL + f"/model/?X-Amz-Credential={foreign}%2F", {}, "foreign_credential"),
        (URL + "/model/", signed(token[:-4] + "zzzz"), "token_invalid"),
        (f"https://{DOCS}/model/", signed(token), "token_wrong_host"),
        (URL + "/admin", signed(token), "rule_not_matched"),
    ]
    for url, fields, code in cases:
        assert proxy.get(url, fields).error["code"] == code
    with pytest.raises(ClientError, match="403"):
        sdk_client(egress, "bedrock-runtime").list_async_invokes()
    assert upstream.requests == []

    proxy.get(URL + "/model/", bearer(token))
    assert MARK not in str(upstream.last.fields)


def test_an_error_that_quotes_the_request_shows_no_part_of_the_key(egress, upstream):
    """S3's SignatureDoesNotMatch gives the canonical request as text, and again in hex."""
    proxy = serve_aws(egress)
    session = KEYS[SESSION]
    spellings = [quote(session), quote(session, safe=""), session.encode().hex(" ")]
    quoted = " ".join([*KEYS.values(), *spellings])
    upstream.routes["/"] = lambda held: held.reply(quoted.encode(), 403, [("X-Id", KEYS[ID])])

    response = call(proxy)
    assert len(response.body) == len(quoted)
    assert MARK not in str(response)
    assert MARK.encode().hex(" ") not in str(response)


def test_a_profile_is_read_and_followed_and_its_old_key_is_still_masked(egress, upstream):
    def write(keys):
        profiles = {"default": aws_keys("default"), "agent": keys, "last": aws_keys("last")}
        lines = []
        for profile, values in profiles.items():
            lines += [f"[{profile}]", *(f"{name.lower()} = {values[name]}" for name in values)]
        (egress.home / "credentials").write_text("\r\n".join(lines))

    write(KEYS)
    proxy = serve_aws(egress, {}, source={"file": "~/credentials", "profile": "agent"})
    call(proxy)
    check_signature(upstream.last)

    write(new := aws_keys("new", temporary=False))
    wait_for("the new key", lambda: call(proxy) and new[ID] in str(upstream.last.fields))
    check_signature(upstream.last, new)
    upstream.routes["/"] = lambda held: held.reply(" ".join(KEYS.values()).encode())
    assert MARK not in str(call(proxy))


def test_a_credential_process_is_run_again_before_its_key_expires(egress, upstream, clock):
    output = egress.home / "output.json"
    output.write_text(process_output(KEYS, timedelta(hours=1)))
    egress.environment |= clock.environment
    proxy = serve_aws(egress, {}, source={"command": ["cat", str(output)]})
    call(proxy)
    check_signature(upstream.last)

    output.write_text(process_output(new := aws_keys("new"), timedelta(hours=2)))
    clock.shift(56 * 60)
    wait_for("the renewal", lambda: "has a new key" in egress.log)
    wait_for("the new key", lambda: call(proxy) and new[ID] in str(upstream.last.fields))
    check_signature(upstream.last, new)


def test_an_incomplete_or_expired_key_stops_the_start_by_name(egress):
    (egress.home / "old.json").write_text(process_output(KEYS, timedelta(hours=-1)))
    (egress.home / "credentials").write_text("[default]\n")
    egress.write_keys(**{ID: KEYS[ID]})
    cases = [
        ("env", SECRET),
        ({"file": "~/old.json"}, "Expiration has passed"),
        ({"file": "~/credentials", "profile": "agent"}, "[agent]"),
    ]
    for source, reason in cases:
        egress.configure(credentials={ID: {"hosts": [API], "source": source}})
        said = egress("start", code=1, env={SECRET: KEYS[SECRET]}).stderr
        assert ID in said
        assert reason in said


def test_protect_adds_the_key_and_a_sandbox_gets_only_stand_ins(egress, sandboxes, upstream):
    egress.serve(KEYS, credentials={})
    assert f"protect {ID}" in egress("protect", SECRET, API, code=2).stderr
    assert f"protect {ID}" in egress("setup", "--yes").stdout
    egress("protect", ID, API)
    curl = f'curl -sS --aws-sigv4 aws:amz:eu-west-1:sqs -u "${ID}:${SECRET}" -d a=b {URL}/'
    flags = [word for name in KEYS for word in ("-e", name)]

    shown = sandboxes.run(f"env; {curl}", flags, env=KEYS).stdout
    assert f"{ID}=ASIAhegress" in shown
    assert SESSION not in shown
    assert upstream.last.body == b"a=b"
    check_signature(upstream.last)
