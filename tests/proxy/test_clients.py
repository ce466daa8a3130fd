"""Real clients, with nothing but the environment that we give them, on the host and in Docker."""

import shlex
import sys
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from harness.containers import Shell
from harness.git_server import GitServer
from harness.keys import ACME_KEY, basic
from harness.sdks import CLIENT, SDKS
from harness.upstream import API, DENIED, PLAIN
from provider import GREETING

# Older versions of Node have no proxy setting, so on the host their users give fetch a dispatcher.
NODE_PROXY = """
if (!process.allowedNodeEnvironmentFlags.has("--use-env-proxy")) {
    const undici = require("undici");
    undici.setGlobalDispatcher(new undici.ProxyAgent(process.env.HTTPS_PROXY));
}
"""

NODE_FETCH = f"""
const headers = {{authorization: "Bearer " + process.env.ACME_KEY}};
fetch("https://{API}/held", {{headers}}).then(async response => {{
    for await (const piece of response.body) process.stdout.write(piece);
}});
"""

AIOHTTP_GET = f"""
import aiohttp, asyncio, os
async def main():
    headers = {{"Authorization": "Bearer " + os.environ["ACME_KEY"]}}
    async with aiohttp.request("GET", "https://{API}/", headers=headers) as response:
        print(await response.text())
asyncio.run(main())
"""


@pytest.fixture(params=["host", "container"])
def place(request):
    return request.param


@pytest.fixture
def open_shell(request, egress, place):
    """Opens a shell in that place, once the test has started the daemon."""
    if place == "container":
        sandboxes = request.getfixturevalue("sandboxes")
        sandboxes.image = request.getfixturevalue("large_image")
        yield lambda: sandboxes.shell(flags=["-w", "/tmp"])
        return

    def on_host():
        environment = egress.client_environment() | {"NODE_PATH": "/usr/share/nodejs"}
        environment["PATH"] = f"{Path(sys.executable).parent}:{environment['PATH']}"
        return cleanup.enter_context(closing(Shell(["sh"], env=environment, cwd=egress.home)))

    with ExitStack() as cleanup:
        yield on_host


def stream_words(call, shell, word=lambda text: f"{text}\n".encode()):
    """Sends each word only after the client has printed the one before."""
    for text in ("one", "two"):
        call.write(word(text))
        shell.expect(f"{text}\n")


def test_curl_gets_the_swap_a_plain_page_and_a_readable_refusal(
    egress, open_shell, upstream, plain_upstream
):
    egress.serve(allow=[PLAIN])
    shell = open_shell()

    assert shell(f'curl -sS https://{API}/ -u "me:$ACME_KEY"') == GREETING.decode().strip()
    assert upstream.last.header("Authorization") == basic("me", ACME_KEY)
    assert shell(f"curl -sS http://{PLAIN}/page") == GREETING.decode().strip()
    assert plain_upstream.last.target == "/page"
    assert f"hermes-egress allow {DENIED}" in shell(f"curl -sS https://{DENIED}/")


def test_curl_reports_a_cut_stream_as_a_failure(proxy, open_shell, upstream):
    shell = open_shell()
    shell.begin(f"curl -sSN https://{API}/held")
    call = upstream.take()
    call.begin()
    stream_words(call, shell)

    call.drop()

    assert shell.result().code != 0


@pytest.mark.parametrize(
    ("userinfo", "expected"),
    [("git:$ACME_KEY", basic("git", ACME_KEY)), ("$ACME_KEY:", basic(ACME_KEY, ""))],
    ids=["password", "user name"],
)
def test_git_clones_with_a_token_in_the_url(
    proxy, open_shell, upstream, tmp_path, userinfo, expected
):
    upstream.routes["/project.git"] = GitServer(tmp_path, expected)
    shell = open_shell()

    shell(f'git clone --quiet "https://{userinfo}@{API}/project.git"')

    assert shell("cat project/README") == GitServer.README
    assert upstream.requests[0].header("Authorization") is None
    assert upstream.last.header("Authorization") == expected


def test_nodes_fetch_streams_an_answer(proxy, open_shell, upstream, place):
    shell = open_shell()
    script = NODE_PROXY + NODE_FETCH if place == "host" else NODE_FETCH
    shell.begin(f"node -e {shlex.quote(script)}")

    call = upstream.take()
    assert call.request.header("Authorization") == f"Bearer {ACME_KEY}"
    call.begin()
    stream_words(call, shell)
    call.end()

    assert shell.result().code == 0


@pytest.mark.parametrize("place", ["host", pytest.param("container", marks=pytest.mark.heavy)])
@pytest.mark.parametrize("sdk", SDKS, ids=lambda sdk: sdk.name)
def test_an_sdk_streams_from_its_default_base_url(egress, open_shell, upstream, sdk):
    egress.serve({sdk.variable: sdk.key}, credentials={sdk.variable: None})
    upstream.hold(sdk.path)
    shell = open_shell()
    shell.begin(f"python3 -c {shlex.quote(CLIENT)} {sdk.name}")

    call = upstream.take()
    header, pattern = sdk.header
    assert call.request.header("Host") == sdk.host
    assert call.request.header(header) == pattern.format(sdk.key)
    assert b"Hello?" in call.read_body()

    call.begin()
    call.write(sdk.opening)
    stream_words(call, shell, sdk.word)
    call.write(sdk.closing)
    call.end()

    assert shell.result().code == 0


@pytest.mark.parametrize("place", ["container"])
def test_aiohttp_which_ignores_the_proxy_is_served_through_the_link(proxy, open_shell, upstream):
    assert open_shell()(f"python3 -c {shlex.quote(AIOHTTP_GET)}") == GREETING.decode().strip()
    assert upstream.last_key == ACME_KEY
