"""The opt-in places: the start of a path, and named fields at the top of a body."""

import gzip
import json
import subprocess
from contextlib import closing

import pytest

from harness.keys import FOREIGN_KEY, bearer, make_key, masked
from harness.nghttpd import Nghttpd
from http1 import format_chunk, format_last_chunk

KEYS = {
    "TELEGRAM_BOT_TOKEN": make_key("telegram", "7123456789:"),
    "TAVILY_API_KEY": make_key("tavily", "tvly-dev-longer-than-its-token-"),
    "SLACK_BOT_TOKEN": make_key("slack", "xoxb-"),
}
BOT_KEY, TAVILY_KEY, SLACK_KEY = KEYS.values()

TELEGRAM = "https://api.telegram.org"
TAVILY = "https://api.tavily.com/search"
SLACK = "https://slack.com/api/chat.postMessage"
LIMIT = 4096

JSON = {"Content-Type": "application/json"}
FORM = {"Content-Type": "application/x-www-form-urlencoded"}
TEXT = {"Content-Type": "text/plain"}
MULTIPART = {"Content-Type": "multipart/form-data; boundary=cut"}


@pytest.fixture
def proxy(egress):
    limits = {"buffered_body_bytes": "4KiB"}
    return egress.serve(KEYS, credentials=dict.fromkeys(KEYS), limits=limits)


@pytest.fixture
def post(proxy):
    """Posts a text in which TOKEN stands for the token of that URL's credential."""

    def send(url, headers, text):
        token = proxy.tokens["TAVILY_API_KEY" if url == TAVILY else "SLACK_BOT_TOKEN"]
        return proxy.request("POST", url, headers, text.replace("TOKEN", token).encode())

    return send


def multipart(*parts: tuple[str, str]) -> str:
    lines = (f"--cut\r\nContent-Disposition: form-data; {how}\r\n\r\n{text}" for how, text in parts)
    return "\r\n".join([*lines, "--cut--\r\n"])


def test_a_telegram_token_is_swapped_at_the_paths_start_only(egress, proxy, upstream):
    token = proxy.tokens["TELEGRAM_BOT_TOKEN"]

    for sent, seen in [
        (f"/bot{token}/getMe", f"/bot{BOT_KEY}/getMe"),
        (f"/bot{token.replace(':', '%3A')}/getMe", f"/bot{BOT_KEY}/getMe"),
        (f"/file/bot{token}/photos/a%20b.jpg", f"/file/bot{BOT_KEY}/photos/a%20b.jpg"),
        (f"/bot{token}/bot{token}/?text={token}", f"/bot{BOT_KEY}/bot{token}/?text={token}"),
        (f"/other/bot{token}/", f"/other/bot{token}/"),
    ]:
        assert proxy.get(TELEGRAM + sent).status == 200
        assert upstream.last.target == seen

    assert egress.audit(5)[0]["path"] == "/bot7123456789:hegress***/getMe"


def test_somebody_elses_bot_is_refused_however_the_path_is_spelled(proxy, upstream):
    token, theirs = proxy.tokens["TELEGRAM_BOT_TOKEN"], f"1:{FOREIGN_KEY}"

    for start in ("/bot", "/file/bot", "/BOT", "/%62ot", "//bot", f"/bot{token}/../bot"):
        response = proxy.get(f"{TELEGRAM}{start}{theirs}/sendDocument")
        assert response.refusal == (403, "foreign_credential"), start
    assert upstream.requests == []


def test_only_the_named_field_of_a_body_changes(proxy, post, upstream):
    """KEY marks the one place that is swapped."""
    for url, headers, text in [
        (TAVILY, JSON, '{ "n" : 1.50, "api_key" :\t"KEY", "query": "TOKEN \\u00e9" }\n'),
        (TAVILY, JSON, '{"a": {"api_key": "TOKEN"}, "b": ["}", "TOKEN"], "api\\u005fkey": "KEY"}'),
        (TAVILY, JSON, '{"query": "\\",\\"api_key\\":\\"TOKEN"}'),
        (TAVILY, JSON, '[{"api_key": "TOKEN"}]'),
        (TAVILY, JSON, '{"api_key": null}'),
        (TAVILY, FORM, '{"api_key": "KEY"}'),
        (TAVILY, TEXT, '{"api_key": "KEY"}'),
        (TAVILY, TEXT, "my token is TOKEN"),
        (TAVILY, {"Content-Type": "application/json; charset=UTF-8"}, '{"api_key": "KEY"}'),
        (TAVILY, {"Content-Type": "image/png"}, '{"api_key": "TOKEN"}'),
        (SLACK, FORM, "text=TOKEN+a%26token%3DTOKEN&token=KEY&x"),
        (SLACK, MULTIPART, multipart(('name="text"', "token=TOKEN"), ('name="token"', "KEY"))),
    ]:
        assert post(url, headers, text.replace("KEY", "TOKEN")).status == 200, text

        token = proxy.tokens["TAVILY_API_KEY" if url == TAVILY else "SLACK_BOT_TOKEN"]
        key = TAVILY_KEY if url == TAVILY else SLACK_KEY
        assert upstream.last.body.decode() == text.replace("TOKEN", token).replace("KEY", key)


def test_curls_multipart_form_is_swapped_and_its_file_is_not(egress, proxy, upstream):
    token = proxy.tokens["SLACK_BOT_TOKEN"]
    (egress.home / "notes").write_text(f"token={token}")
    command = ["curl", "-fsS", "-F", "file=@notes", "-F", f"token={token}", SLACK]

    subprocess.run(command, env=egress.client_environment(), cwd=egress.home, check=True)

    assert f"\r\n\r\ntoken={token}\r\n" in upstream.last.body.decode()
    assert f'name="token"\r\n\r\n{SLACK_KEY}\r\n' in upstream.last.body.decode()


def test_over_http2_a_swapped_body_has_its_new_length_and_its_echo_is_masked(
    egress, identity, tmp_path
):
    with closing(Nghttpd(tmp_path, identity)) as server:
        egress.pins["api.tavily.com"] = server.address
        token = egress.serve(KEYS, credentials=dict.fromkeys(KEYS)).tokens["TAVILY_API_KEY"]
        command = ["curl", "-fsS", "--http2", "--json", json.dumps({"api_key": token}), TAVILY]

        echo = subprocess.check_output(command, env=egress.client_environment())

        assert json.loads(echo) == {"api_key": masked(TAVILY_KEY, len("tvly-"))}
        assert server.received("content-length") == [str(len(echo))]


def test_a_foreign_or_repeated_field_is_refused(proxy, post, upstream):
    in_header = bearer(proxy.tokens["TAVILY_API_KEY"])

    for url, headers, text in [
        (TAVILY, JSON, '{"api_key": "THEIRS"}'),
        (TAVILY, JSON | in_header, '{"API_KEY": "THEIRS"}'),
        (TAVILY, JSON, '{"api_key": ["THEIRS"]}'),
        (TAVILY, JSON, '{"api_key": "TOKEN", "api_key": "THEIRS"}'),
        (TAVILY, JSON, '{"api_key": "TOKEN", "api_key": "TOKEN"}'),
        (TAVILY, {}, '{"api_key": "THEIRS"}'),
        (TAVILY, FORM, "api.key=THEIRS"),
        (SLACK, FORM, "token=TOKEN&%74oken=THEIRS"),
        (SLACK, TEXT, "token=THEIRS"),
        (SLACK, TEXT, '{"a": "&token=THEIRS&"}'),
        (SLACK, FORM, "a=1;token=THEIRS"),
        (SLACK, FORM, "token[]=THEIRS"),
        (SLACK, FORM, "+token=THEIRS"),
        (SLACK, FORM, "token%00x=THEIRS"),
        (SLACK, MULTIPART, multipart(("name=token", "THEIRS"))),
    ]:
        response = post(url, headers, text.replace("THEIRS", FOREIGN_KEY))
        assert response.status == 403, text
        assert response.error["code"] == "foreign_credential"
    assert upstream.requests == []


def test_a_body_that_a_server_could_read_otherwise_is_refused(proxy, post, upstream):
    for url, headers, text in [
        (TAVILY, JSON, '{"api_key": "TOKEN"'),
        (TAVILY, JSON, '{"api_key": "TOKEN"} {"api_key": "x"}'),
        (TAVILY, JSON, "{'api_key': 'x'}"),
        (TAVILY, {"Content-Type": "application/json; charset=utf-7"}, '{"api_key": "TOKEN"}'),
        (SLACK, TEXT, "token=TOKEN"),
        (SLACK, FORM, "text=hello;token=TOKEN"),
        (SLACK, FORM, '{"a": "&text=", "token": "TOKEN"}'),
        (SLACK, [*FORM.items(), *JSON.items()], "token=TOKEN"),
        (SLACK, MULTIPART, multipart(('name="token"; name="text"', "TOKEN"))),
        (SLACK, MULTIPART, multipart(('name="token"; filename="a.txt"', "TOKEN"))),
        (SLACK, MULTIPART, multipart(("name=token; filename*=UTF-8''a", "TOKEN"))),
    ]:
        response = post(url, headers, text)
        assert response.status == 400, text
        assert response.error["code"] == "bad_request"

    zipped = proxy.request(
        "POST", TAVILY, JSON | {"Content-Encoding": "gzip"}, gzip.compress(b"{}")
    )
    assert zipped.refusal == (400, "bad_request")
    assert upstream.requests == []


def test_a_file_that_is_uploaded_to_slack_is_neither_read_nor_given_the_key(proxy, upstream):
    token = proxy.tokens["SLACK_BOT_TOKEN"]

    for content in (f"token={token}", json.dumps({"token": token}), "{" * 2 * LIMIT):
        url = "https://files.slack.com/upload/v1/abc"
        assert proxy.request("POST", url, FORM, content.encode()).status == 200
        assert upstream.last.body.decode() == content


def test_a_body_beyond_the_limit_gets_413_unless_it_cannot_hold_a_field(proxy, post, upstream):
    assert post(SLACK, FORM, "a" * LIMIT).status == 200
    assert post(SLACK, {"Content-Type": "image/png"}, "a" * 2 * LIMIT).status == 200

    sized = post(SLACK, FORM, "a" * (LIMIT + 1))
    connection = proxy.tunnel("slack.com")
    connection.send_request("POST", "/", FORM | {"Transfer-Encoding": "chunked"})
    connection.send(format_chunk(b"a" * LIMIT) + format_chunk(b"a"))

    assert sized.refusal == connection.response().refusal == (413, "body_too_large")
    assert "limits.buffered_body_bytes" in sized.error["message"]
    assert len(upstream.requests) == 2


def test_bodies_that_together_exceed_the_memory_limit_get_503_and_the_rest_go_on(egress, upstream):
    proxy = egress.serve(KEYS, credentials=dict.fromkeys(KEYS), limits={"memory": "1MiB"})
    size = 200 << 10
    uploads = [proxy.tunnel("slack.com") for _ in range(8)]
    for upload in uploads:
        upload.send_request(
            "POST", "/", FORM | {"Content-Length": str(size + 1), "Expect": "100-continue"}
        )
        assert upload.response_head().status == 100

    for upload in uploads:
        upload.send(b"a" * size)
    assert egress.audit(1)[0]["code"] == "overloaded"
    for upload in uploads:
        upload.send(b"a")

    answers = [upload.response() for upload in uploads]
    refused = [answer for answer in answers if answer.status != 200]
    assert {answer.refusal for answer in refused} == {(503, "overloaded")}
    assert "limits.memory" in refused[0].error["message"]
    assert 0 < len(upstream.requests) == len(answers) - len(refused)
    assert proxy.request("POST", SLACK, FORM, b"a" * size).status == 200


def test_a_chunked_body_is_swapped_across_its_chunks_and_keeps_its_trailers(proxy, upstream):
    connection = proxy.tunnel("slack.com")
    connection.send_request("POST", "/", FORM | {"Transfer-Encoding": "chunked"})
    for letter in f"token={proxy.tokens['SLACK_BOT_TOKEN']}":
        connection.send(format_chunk(letter.encode()))
    connection.send(format_last_chunk([("X-Sum", "1")]))

    assert connection.response().status == 200
    assert upstream.last.body.decode() == f"token={SLACK_KEY}"
    assert upstream.last.trailers == [("X-Sum", "1")]


def test_expect_is_answered_by_the_proxy_which_needs_the_body_first(proxy, upstream):
    body = f"token={proxy.tokens['SLACK_BOT_TOKEN']}".encode()
    expecting = FORM | {"Expect": "100-continue"}
    connection = proxy.tunnel("slack.com")

    connection.send_request("POST", "/", expecting | {"Content-Length": str(len(body))})
    assert connection.response_head().status == 100
    connection.send(body)

    assert connection.response().status == 200
    assert upstream.last.body.decode() == f"token={SLACK_KEY}"
    assert upstream.last.header("Expect") is None
    connection.send_request("POST", "/", expecting | {"Content-Length": str(LIMIT + 1)})
    assert connection.response().refusal == (413, "body_too_large")


def test_a_token_in_a_body_is_bound_by_its_credentials_rules(egress, upstream):
    narrow = {"paths": ["/search"], "hosts": ["api.tavily.com"]}
    proxy = egress.serve(KEYS, credentials={"TAVILY_API_KEY": narrow}, allow=["api.tavily.com"])
    body = json.dumps({"api_key": proxy.tokens["TAVILY_API_KEY"]}).encode()

    elsewhere = proxy.request("POST", "https://api.tavily.com/keys", JSON, body)
    unencrypted = proxy.request("POST", "http://api.tavily.com/search", JSON, body)

    assert elsewhere.refusal == (403, "rule_not_matched")
    assert unencrypted.refusal == (403, "plaintext_credential")
    assert upstream.connections == 0
