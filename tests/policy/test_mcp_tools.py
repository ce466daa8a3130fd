"""`tools`, with the real SDK of the Model Context Protocol at both ends."""

import asyncio
import json
import socket
import subprocess
import sys
import threading

import pytest
import uvicorn
from mcp.server.mcpserver import MCPServer

from harness.egress import ACME
from harness.keys import bearer
from harness.upstream import API, DOCS, PLAIN
from harness.waiting import wait_for

TOOLS = ["get_*", "search_docs"]
CLIENT = """
import asyncio, json, sys
from mcp import Client

async def main(url, mode):
    async with Client(url, mode=mode) as client:
        for name in ("get_page", "delete_page", "get_page"):
            result = await client.call_tool(name, {"page": "a"})
            print(json.dumps([result.is_error, result.content[0].text]))

asyncio.run(main(*sys.argv[1:]))
"""


@pytest.fixture
def calls(egress):
    """Those that an MCP server in the place of PLAIN has served."""
    served, tools = [], MCPServer("pages")
    for name in ("get_page", "delete_page"):

        def tool(page: str, name: str = name) -> str:
            served.append(name)
            return f"page {page}"

        tools.add_tool(tool, name)

    server = uvicorn.Server(
        uvicorn.Config(tools.streamable_http_app(host=PLAIN), log_level="error")
    )
    with socket.create_server(("127.0.0.1", 0)) as listener:
        egress.pins[PLAIN] = "{}:{}".format(*listener.getsockname())
        thread = threading.Thread(target=asyncio.run, args=[server.serve([listener])], daemon=True)
        thread.start()
        yield served
        server.should_exit = True
        thread.join()


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_a_client_shows_the_refusal_and_goes_on(egress, calls, mode):
    egress.serve(allow=[{"host": PLAIN, "tools": TOOLS}])
    command = [sys.executable, "-c", CLIENT, f"http://{PLAIN}/mcp", mode]

    output = subprocess.check_output(command, env=egress.client_environment(), timeout=60)

    first, refused, last = map(json.loads, output.splitlines())
    assert first == last == [False, "page a"]
    assert refused[0]
    assert "tool_not_allowed" in refused[1]
    assert "get_*, search_docs" in refused[1]
    assert calls == ["get_page", "get_page"]
    wait_for("its record", lambda: "tool_not_allowed" in egress("logs", "--denied").stdout)


def call(name) -> dict:
    return {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": name}}


@pytest.fixture(params=["credential", "credential without its token", "allow"])
def post(request, egress):
    credentials = {"ACME_KEY": ACME | {"tools": TOOLS}}
    proxy = egress.serve(credentials=credentials, allow=[{"host": DOCS, "tools": TOOLS}])
    url = f"https://{DOCS if request.param == 'allow' else API}/mcp"
    token = bearer(proxy.tokens["ACME_KEY"]) if request.param == "credential" else {}

    def send(body, **fields):
        text = body if isinstance(body, str) else json.dumps(body)
        return proxy.request("POST", url, token | fields, text.encode())

    return send


def test_no_form_of_a_closed_call_gets_through(post, upstream):
    closed = call("delete_page")
    for body in [
        closed,
        [call("get_page"), closed],
        [[closed]],
        {key: value for key, value in closed.items() if key != "id"},
        closed | {"params": ["delete_page"]},
        closed | {"params": {"arguments": {"name": "get_page"}}},
        closed | {"method": "TOOLS/CALL"},
        call(["get_page"]),
        call("search_docs\0x"),
        call("get_" + "x" * 100000),
        '{"method": "tools/call", "params": {"name": "get_page", "name": "delete_page"}}',
        '{"method": "ping", "Method": "tools/call", "params": {"name": "delete_page"}}',
        '{"method": "tools\\/call", "params": {"name": "delete_page"}}',
        json.dumps(call("get_page")) + json.dumps(closed),
    ]:
        assert b"tool_not_allowed" in post(body, **{"Mcp-Name": "get_page"}).body, body
    assert upstream.requests == []

    for body in ([call("get_page"), call("search_docs")], {"id": 1, "method": "tools/list"}):
        assert post(body).status == 200
    assert len(upstream.requests) == 2


def test_the_refusal_has_the_calls_own_id(post):
    for number in (7, 'a"\n\u00e9'):
        assert json.loads(post(call("delete_page") | {"id": number}).body)["id"] == number


@pytest.mark.parametrize("path", ["/mcp", "//MCP"])
def test_another_entry_for_the_host_does_not_lift_the_limit(egress, upstream, path):
    proxy = egress.serve(allow=[DOCS, {"host": DOCS, "paths": ["/mcp"], "tools": TOOLS}])
    body = json.dumps(call("delete_page")).encode()

    assert b"tool_not_allowed" in proxy.request("POST", f"https://{DOCS}{path}", body=body).body
    assert upstream.requests == []
    assert proxy.request("POST", f"https://{DOCS}/form", body=b"a=1").status == 200
