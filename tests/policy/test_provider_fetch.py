"""`provider_fetch: check`: a provider reaches for a sandbox only what the sandbox could."""

import gzip
import json

import pytest
from websockets.exceptions import ConnectionClosed

from harness.egress import ACME
from harness.keys import bearer
from harness.upstream import API, DENIED, DOCS
from harness.waiting import PATIENCE

REFUSED = (403, "provider_fetch_denied")
CHECKED = {"ACME_KEY": ACME | {"provider_fetch": "check"}}
MESSAGES, RESPONSES, CHAT = "/v1/messages", "/v1/responses", "/v1/chat/completions"
GEMINI = "/v1beta/models/gemini:generateContent"


def said(*blocks, key="messages"):
    return {key: [{"role": "user", "content": list(blocks)}]}


def places(host: str) -> list[tuple[str, dict]]:
    """Each request has its provider reach that host."""
    url = f"https://{host}/x?data=1"
    image = {"type": "image", "source": {"type": "url", "url": url}}
    fetch = {"type": "web_fetch_20250910", "name": "web_fetch", "allowed_domains": [DOCS, host]}
    mcp = {"type": "mcp", "server_label": "a", "server_url": url}
    network = {"network_policy": {"type": "allowlist", "allowed_domains": [host]}}
    document = {"type": "document", "source": {"type": "content", "content": [image]}}
    return [
        (MESSAGES, {"mcp_servers": [{"type": "url", "url": url, "name": "a"}]}),
        (MESSAGES, {"tools": [fetch]}),
        (MESSAGES, said({"type": "tool_addition", "tool": {"definition": fetch}})),
        (MESSAGES, said(image)),
        (MESSAGES, said(image | {"type": "document"})),
        (MESSAGES, said({"type": "tool_result", "content": [image, document]})),
        (f"{MESSAGES}/batches", {"requests": [{"params": said(image)}]}),
        (f"{MESSAGES}/count_tokens", said(image)),
        (RESPONSES, {"tools": [mcp]}),
        (RESPONSES, {"input": [{"type": "additional_tools", "tools": [mcp]}]}),
        (RESPONSES, {"tools": [{"type": "code_interpreter", "container": network}]}),
        (RESPONSES, {"tools": [{"type": "shell", "environment": network}]}),
        (RESPONSES, said({"type": "input_image", "image_url": url}, key="input")),
        (RESPONSES, said({"type": "input_file", "file_url": url}, key="input")),
        (RESPONSES, {"input": [{"type": "function_call_output", "output": [{"image_url": url}]}]}),
        ("/v1/containers", network),
        ("/v1/webhook_endpoints", {"url": url}),
        ("/v1/alpha/search", {"commands": {"open": [{"ref_id": url}]}}),
        (CHAT, said({"type": "image_url", "image_url": {"url": url}})),
        (CHAT, said({"type": "file", "file": {"file_data": url}})),
        (CHAT, said({"type": "video_url", "video_url": {"url": url}})),
        (
            CHAT,
            {
                "tools": [
                    {"type": "openrouter:web_fetch", "parameters": {"allowed_domains": [host]}}
                ]
            },
        ),
        (CHAT, {"plugins": [{"id": "web-fetch", "allowed_domains": [host]}]}),
        ("/api/v1/videos", {"callback_url": url}),
        (GEMINI, {"contents": [{"parts": [{"fileData": {"fileUri": url}}]}]}),
        (GEMINI, {"contents": [{"parts": [{"file_data": {"file_uri": url}}]}]}),
        (GEMINI, {"tools": [{"mcpServers": [{"streamableHttpTransport": {"url": url}}]}]}),
        (GEMINI, {"webhookConfig": {"uris": [url]}}),
        ("/v1beta/interactions", {"input": [{"type": "image", "uri": url}]}),
    ]


UNFILTERED = [
    (MESSAGES, {"tools": [{"type": "web_fetch_20250910"}]}),
    (MESSAGES, {"tools": [{"type": "web_fetch_20260209", "blocked_domains": ["a.test"]}]}),
    (MESSAGES, {"tools": [{"type": "web_fetch_20250910", "allowed_domains": []}]}),
    (CHAT, {"plugins": [{"id": "web-fetch"}]}),
    (CHAT, {"tools": [{"type": "openrouter:web_fetch"}]}),
    (CHAT, {"tools": [{"type": "openrouter:web_fetch", "allowed_domains": [DOCS]}]}),
    (MESSAGES, {"tools": [{"type": "web_fetch_20250910", "ALLOWED-DOMAINS": [DOCS]}]}),
    (
        MESSAGES,
        {"tools": [{"type": "web_fetch_20250910", "parameters": {"allowed_domains": [DOCS]}}]},
    ),
    ("/v1beta/interactions", {"tools": [{"type": "url_context", "allowed_domains": [DOCS]}]}),
    (GEMINI, {"tools": [{"type": "function", "urlContext": {}}]}),
    (GEMINI, {"tools": [{"urlContext": {}}]}),
    (GEMINI, {"tools": {"url_context": {}}}),
    ("/v1beta/interactions", {"tools": [{"type": "url_context"}]}),
]


def client(egress, **sections):
    proxy = egress.serve(credentials=CHECKED, **sections)

    def post(path: str, body, **fields):
        fields = {"Content-Type": "application/json"} | fields | bearer(proxy.tokens["ACME_KEY"])
        text = body if isinstance(body, bytes) else json.dumps(body).encode()
        return proxy.request("POST", f"https://{API}{path}", fields, text)

    return post


@pytest.fixture
def post(egress):
    return client(egress)


def test_a_closed_host_is_refused_in_every_place(post, upstream):
    for path, body in places(DENIED):
        response = post(path, body)
        assert response.status == 403, body
        assert response.refusal == REFUSED
        assert f"hermes-egress allow {DENIED}" in response.error["message"]
    assert upstream.requests == []


def test_an_allowed_host_passes_in_every_place_unchanged(post, upstream):
    for path, body in places(DOCS):
        assert post(path, body).status == 200, body
        assert upstream.last.body == json.dumps(body).encode()


def test_a_read_only_host_can_be_fetched_but_not_called(egress):
    post = client(egress, allow=[{"host": DOCS, "methods": ["GET"], "paths": ["/x"]}])
    call, _, _, image, *_ = places(DOCS)

    assert post(*call).refusal == REFUSED
    assert post(*image).status == 200
    assert post(CHAT, said({"image_url": {"url": f"https://{DOCS}/y"}})).refusal == REFUSED


@pytest.mark.parametrize(
    ("rules", "status"),
    [
        ({}, 403),
        ({"allow": [{"host": "*", "methods": ["GET"]}]}, 200),
        ({"allow": ["*"], "deny": [DENIED]}, 403),
    ],
)
def test_a_fetch_tool_without_a_filter_needs_every_host(egress, rules, status):
    post = client(egress, **rules)

    assert [post(*request).status for request in UNFILTERED] == [status] * len(UNFILTERED)


@pytest.mark.parametrize(
    ("path", "body", "name"),
    [
        (MESSAGES, {"tools": [{"type": "browser_20270101"}]}, "browser_20270101"),
        (RESPONSES, {"input": [{"tools": [{"type": "crawler"}]}]}, "crawler"),
        (RESPONSES, {"tools": [{"type": "mcp", "connector_id": "a"}]}, "tools[].connector_id"),
        (RESPONSES, {"tools": [{"type": "mcp", "tunnel_id": "a"}]}, "tools[].tunnel_id"),
        (RESPONSES, {"prompt": {"id": "pmpt_1"}}, "prompt.id"),
        ("/v1/batches", {"input_file_id": "file-1"}, "input_file_id"),
        (CHAT, {"model": "@preset/mine"}, "preset"),
        (CHAT, {"model": "a" * 500 + "@preset/mine"}, "preset"),
        (GEMINI, {"tools": [{"type": "function", "newTool": {}}]}, "newTool"),
        (CHAT, {"plugins": [{"id": "browse"}]}, "browse"),
        (GEMINI, {"tools": [{"newTool": {}}]}, "newTool"),
    ],
)
def test_what_is_not_known_is_refused_and_named(post, path, body, name):
    response = post(path, body)

    assert response.refusal == REFUSED
    assert f"`{name}`" in response.error["message"]


def test_text_search_and_data_are_left_alone(post):
    url = f"https://{DENIED}/"
    schema = {"properties": {"url": {"default": url}, "type": {"type": "string"}}}
    found = {"type": "web_search_result", "url": url}
    for path, body in [
        (MESSAGES, said({"type": "text", "text": f'{url} {{"url": "{url}"}}'})),
        (MESSAGES, said({"type": "tool_use", "input": {"url": url, "URL": 1}})),
        (MESSAGES, said({"type": "web_search_tool_result", "content": [found]})),
        (MESSAGES, {"tools": [{"name": "fetch", "input_schema": schema}]}),
        (MESSAGES, {"tools": [{"type": "web_search_20250305", "allowed_domains": [DENIED]}]}),
        (
            RESPONSES,
            {"tools": [{"type": "web_search"}, {"type": "function", "parameters": schema}]},
        ),
        (CHAT, said({"image_url": {"url": "data:image/png;base64," + "A" * 100000}})),
        (CHAT, said({"file": {"file_data": "QUJD" * 1000}})),
        (MESSAGES, {"tools": [{"type": "computer_toolset_20260801"}]}),
        ("/model/claude-v1%3A0/invoke", {"tools": [{"name": "a", "input_schema": schema}]}),
        ("/models/claude:streamRawPredict", {"tools": [{"name": "a", "input_schema": schema}]}),
        ("/v1beta/interactions", {"tools": [{"parameters": schema, "type": "function"}]}),
        (CHAT, {"model": "a/b:online", "plugins": [{"id": "web"}], "web_search_options": {}}),
        (GEMINI, {"tools": [{"googleSearch": {}}, {"functionDeclarations": [schema]}]}),
    ]:
        assert post(path, body).status == 200, body


def test_a_url_is_read_as_strictly_as_any_provider_reads_it(post, upstream):
    for url in [
        f"https://{DOCS}@{DENIED}/",
        f"https://{DOCS}\\@{DENIED}/",
        f"https://{DOCS}.{DENIED}/",
        f"https://{DENIED}#@{DOCS}/",
        f"https://{DOCS}:8443/",
        f" https://{DENIED}/",
        f"ht\ttps://{DENIED}/",
        f"//{DENIED}/",
        f"{DENIED}/x",
        f"https:/{DENIED}/",
        "gs://bucket/file",
        "\n" * 2000 + f"https://{DENIED}/",
        "h" + "\n" * 2000 + f"ttps://{DENIED}/",
        f"https://{DOCS}{'a' * 70000}@{DENIED}/",
    ]:
        assert post(CHAT, said({"image_url": {"url": url}})).refusal == REFUSED, url
    assert upstream.requests == []


def test_a_body_that_two_parsers_could_read_differently_is_refused(post, upstream):
    closed = f'[{{"url": "https://{DENIED}/"}}]'
    for text in [
        f'{{"mcp_servers": [], "mcp_servers": {closed}}}',
        f'{{"mcp_\\u0073ervers": {closed}}}',
        f'{{"MCP_SERVERS": {closed}}}',
        '{"tools": [{"type": "web_fetch_20250910", "type": "custom"}]}',
        '{"tools": [{"type": "custom", "Type": "web_fetch_20250910"}]}',
        '{"tools\\u0000": [{"type": "web_fetch_20250910"}]}',
        '{"tool\u017f": [{"type": "web_fetch_20250910"}]}',
        f'{{}} {{"mcp_servers": {closed}}}',
        '{"a": 1, /* */ "b": 2}',
        "\ufeff{}",
        "[" * 300 + "]" * 300,
    ]:
        assert post(MESSAGES, text.encode()).refusal == REFUSED, text
    assert post(MESSAGES, "{}".encode("utf-16")).refusal == REFUSED
    for kind in ("application/json; charset=utf-16", "application/x-www-form-urlencoded"):
        assert post(MESSAGES, {}, **{"Content-Type": kind}).refusal == REFUSED
    assert post("/v1/agents", {}).refusal == REFUSED
    assert upstream.requests == []


def test_a_compressed_body_is_read_too(post):
    def packed(host):
        return gzip.compress(json.dumps({"pad": "x" * 3000000} | places(host)[0][1]).encode())

    fields = {"Content-Encoding": "gzip"}
    assert post(MESSAGES, packed(DOCS), **fields).status == 200
    assert post(MESSAGES, packed(DENIED), **fields).refusal == REFUSED
    assert post(MESSAGES, packed(DOCS)[:-9], **fields).refusal == (400, "bad_request")
    assert post(MESSAGES, gzip.compress(b" " * (65 << 20)), **fields).refusal[1] == "body_too_large"


def test_a_body_past_the_limit_is_refused_by_its_head_and_only_under_the_rule(egress):
    proxy = egress.serve(credentials=CHECKED, limits={"buffered_body_bytes": "64KiB"})
    connection = proxy.tunnel(API)
    connection.send_request("POST", MESSAGES, {"Content-Length": "100000"})

    assert "limits.buffered_body_bytes" in connection.response().error["message"]
    assert proxy.request("POST", f"https://{DOCS}/", body=bytes(100000)).status == 200


def test_by_default_nothing_is_checked(proxy, token):
    path, body = places(DENIED)[0]
    url = f"https://{API}{path}"

    assert proxy.request("POST", url, bearer(token), json.dumps(body).encode()).status == 200


def test_each_message_of_a_websocket_is_checked(accepted, egress, dial):
    proxy = egress.serve(credentials=CHECKED)
    fields = bearer(proxy.tokens["ACME_KEY"])
    ours, theirs = dial(proxy, f"wss://{API}{RESPONSES}", additional_headers=fields), accepted()
    good, bad = (json.dumps(places(host)[8][1] | {"pad": "x" * 99999}) for host in (DOCS, DENIED))

    ours.send([good[:30], good[30:]])
    assert theirs.recv(PATIENCE) == good
    assert ours.ping().wait(PATIENCE)
    ours.send([bad[:30], bad[30:]])

    assert json.loads(ours.recv(PATIENCE))["error"]["code"] == "provider_fetch_denied"
    with pytest.raises(ConnectionClosed):
        theirs.recv(PATIENCE)


def test_a_denied_path_cannot_be_fetched_either(egress):
    post = client(egress, deny=[{"host": DOCS, "paths": ["/paste/*"]}])

    for path, status in [("/paste/a", 403), ("/x/../paste/a", 403), ("/guide", 200)]:
        assert post(CHAT, said({"image_url": {"url": f"https://{DOCS}{path}"}})).status == status


def test_a_denied_hosts_refusal_names_the_entry(egress):
    response = client(egress, deny=[DENIED])(*places(DENIED)[0])

    assert f"entry for {DENIED} at egress.yaml:" in response.error["message"]
