"""`upstream.proxy`: every protocol goes through the parent, and its password stays with us."""

import subprocess
from contextlib import closing

import pytest
import yaml

from authority import Authority
from harness.client import Connection, strict_context
from harness.egress import DEFAULT_KEYS
from harness.keys import ACME_KEY, MARK, OPENROUTER_KEY, basic, bearer, make_key, masked
from harness.nghttpd import Nghttpd
from harness.peers import Tinyproxy
from harness.upstream import API, DENIED, DOCS, PLAIN
from http1 import Message, format_head
from provider import GREETING, Call, Request

USER, PASSWORD = "corp", make_key("parent")
UNPINNED = "far.acme.test"  # only ever asked of a parent that the test plays itself
ESTABLISHED = b"HTTP/1.1 200 OK\r\n\r\n"
UPGRADE = {"Connection": "Upgrade", "Upgrade": "websocket"}


@pytest.fixture
def parent(tmp_path):
    with closing(Tinyproxy(tmp_path, USER, PASSWORD)) as server:
        yield server


def serve(egress, url: str, allow=(DOCS, PLAIN), password=PASSWORD, **upstream):
    keys = DEFAULT_KEYS | {"PROXY_AUTH": f"{USER}:{password}"}
    settings = {"proxy": url, "proxy_auth": {"env": "PROXY_AUTH"}} if password else {"proxy": url}
    return egress.serve(keys, allow=list(allow), upstream=settings | upstream)


def test_https_and_plain_http_go_through_it(egress, parent, upstream, plain_upstream):
    proxy = serve(egress, parent.url)
    connection = proxy.tunnel(API)

    for _ in range(2):
        assert connection.get("/", bearer(proxy.tokens["ACME_KEY"])).body == GREETING
    assert proxy.request("POST", f"http://{PLAIN}/a%2fb?c", body=b"sent").body == GREETING
    assert proxy.get(f"https://{DENIED}/").refusal == (403, "host_not_allowed")

    assert parent.requests == [
        f"CONNECT {upstream.address}",
        f"POST http://{plain_upstream.address}/a%2fb?c",
    ]
    assert upstream.last_key == ACME_KEY
    assert plain_upstream.last.body == b"sent"
    for server in (upstream, plain_upstream):
        assert server.last.header("Proxy-Authorization") is None


def test_websockets_go_through_it_with_or_without_tls(egress, parent, upstream, plain_upstream):
    proxy = serve(egress, parent.url)

    for client, target, server in [
        (proxy.tunnel(API), "/held", upstream),
        (proxy.connect(PLAIN), f"http://{PLAIN}/held", plain_upstream),
    ]:
        client.send_request("GET", target, UPGRADE)
        call = server.take()
        call.send_head(101, UPGRADE.items())
        assert client.response_head().status == 101
        client.send(b"\x81\x82\0\0\0\0up")
        call.stream.send(b"\x81\4down")

        assert call.stream.read(8).endswith(b"up")
        assert client.read(6) == b"\x81\4down"
        assert parent.requests[-1] == f"CONNECT {server.address}"


@pytest.mark.parametrize("secure", [True, False], ids=["h2", "h2c"])
def test_http2_goes_through_it(egress, parent, identity, tmp_path, secure):
    (tmp_path / "page").write_bytes(GREETING)
    with closing(Nghttpd(tmp_path, identity if secure else None)) as server:
        egress.pins[DOCS] = server.address
        serve(egress, parent.url)
        url = f"https://{DOCS}/page" if secure else f"http://{DOCS}/page"
        proxy_url = egress.client_environment()["HTTPS_PROXY"].replace("http", "socks5h")
        command = ["curl", "-fsS", "--proxy", proxy_url, "--http2-prior-knowledge", url]

        assert subprocess.check_output(command, env=egress.client_environment()) == GREETING
        assert server.received(":authority") == [DOCS]
        assert parent.requests == [f"CONNECT {server.address}"]


def test_a_tunnel_goes_through_it(egress, parent, authority, upstream):
    proxy = serve(egress, parent.url, allow=[{"host": DOCS, "tunnel": True}])
    proxy.tls = strict_context(authority.certificate)

    assert proxy.get(f"https://{DOCS}/").body == GREETING
    assert parent.requests == [f"CONNECT {upstream.address}"]


def test_hosts_in_no_proxy_and_their_subdomains_are_dialled_directly(egress, parent):
    proxy = serve(egress, parent.url, ["*.acme.test"], no_proxy=["cdn.acme.test", f"{DOCS}:8443"])

    for host, count in [("cdn.acme.test", 0), ("eu.cdn.acme.test", 0), ("evilcdn.acme.test", 1)]:
        assert proxy.get(f"https://{host}/").status == 200
        assert len(parent.requests) == count
    assert proxy.get(f"https://{DOCS}/").status == 200
    assert len(parent.requests) == 2


@pytest.mark.parametrize(
    ("password", "url"), [(make_key("wrong"), f"https://{API}/"), (None, f"http://{PLAIN}/")]
)
def test_a_wrong_or_missing_password_is_named(egress, parent, password, url):
    response = serve(egress, parent.url, password=password).get(url)

    assert response.refusal == (502, "upstream_unreachable")
    assert "upstream.proxy_auth" in response.error["message"]


def test_a_parent_that_is_down_is_named_and_not_bypassed(egress, port, upstream):
    proxy = serve(egress, f"http://{port.address}")
    port.close()

    response = proxy.get(f"https://{API}/")

    assert response.refusal == (502, "upstream_unreachable")
    assert f"the parent proxy {port.address}" in response.error["message"]
    assert upstream.connections == 0


@pytest.mark.parametrize("trusted", [True, False], ids=["in ca_file", "unknown"])
def test_a_parent_with_a_ca_of_its_own_gets_a_key_only_if_it_is_trusted(
    egress, port, tmp_path, trusted
):
    company = Authority(tmp_path)
    egress.pins = {}
    settings = {"ca_file": str(company.certificate)} if trusted else {}
    proxy = serve(egress, f"http://{port.address}", **settings)
    client = proxy.tunnel(API)
    client.send_request("GET", "/", bearer(proxy.tokens["ACME_KEY"]))

    asked = port.accept()
    connect = Message(*asked.read_head())
    assert connect.start_line == f"CONNECT {API}:443 HTTP/1.1"
    assert connect.header("Proxy-Authorization") == basic(USER, PASSWORD)
    asked.send(ESTABLISHED)
    context = company.issue([API]).server_context()

    if trusted:
        with closing(Connection(context.wrap_socket(asked.socket, True), API)) as inside:
            assert Message(*inside.read_head()).header("Authorization") == f"Bearer {ACME_KEY}"
    else:
        with pytest.raises(OSError, match=r"UNKNOWN_CA|EOF|reset"):
            context.wrap_socket(asked.socket, True)
        assert client.response().refusal == (502, "upstream_certificate")


def test_what_a_server_says_along_with_the_parents_answer_is_relayed(egress, port):
    target = f"{UNPINNED}:22"
    proxy = serve(egress, f"http://{port.address}", allow=[{"host": target, "tunnel": True}])
    client = proxy.connect(target)
    client.send_request("CONNECT", target)

    asked = port.accept()
    asked.read_head()
    asked.send(b"HTTP/1.1 100 Continue\r\n\r\n" + ESTABLISHED + b"SSH-2.0-test")

    assert client.response_head().status == 200
    assert client.read(12) == b"SSH-2.0-test"


def test_an_error_page_that_quotes_its_password_is_masked(egress, port):
    client = serve(egress, f"http://{port.address}", allow=[UNPINNED]).connect(UNPINNED)
    client.send_request("GET", f"http://{UNPINNED}/", {"Proxy-Authorization": "Basic eDp5"})

    asked = port.accept()
    request = Request(*asked.read_head())
    page = format_head(request.start_line, request.fields) + f"{USER}:{PASSWORD}".encode()
    Call(asked, request).reply(page, 503)

    seen = client.response().body.decode()
    assert request.target == f"http://{UNPINNED}/"
    assert request.header("Proxy-Authorization") == basic(USER, PASSWORD)
    assert len(seen) == len(page)
    assert seen.endswith(masked(f"{USER}:{PASSWORD}"))
    assert basic(USER, PASSWORD)[12:24] not in seen


def test_it_never_dials_itself(egress, proxy):
    for settings in ({"proxy": f"http://{proxy.address}"}, {"connect_to": {API: proxy.address}}):
        egress.configure(upstream=settings)
        egress("reload")

        response = proxy.get(f"https://{API}/")

        assert response.refusal == (403, "address_not_allowed")
        assert "own listener" in response.error["message"]
    assert len(egress.audit(2)) == 2


def test_a_password_in_the_url_is_refused_and_not_repeated(configured):
    configured.configure(upstream={"proxy": f"http://{USER}:{PASSWORD}@proxy.corp.test:3128"})

    done = configured("start", code=2)

    assert "proxy_auth" in done.stderr
    assert MARK not in done.stderr
    configured.configure()


@pytest.mark.parametrize("agrees", [True, False], ids=["yes", "no"])
def test_setup_offers_the_hosts_own_proxy(egress, parent, upstream, agrees):
    egress.write_keys(OPENROUTER_API_KEY=OPENROUTER_KEY)
    url = parent.url.replace("//", f"//{USER}:{PASSWORD}@")
    wizard = egress.on_terminal("setup", env={"HTTPS_PROXY": url, "no_proxy": ".corp.test,::1"})
    wizard.answer(r"Which should sandboxes use\?.*?\] ", "")
    wizard.answer(r"Choose \[1\] ", "")
    wizard.answer(r"through it too\?.*?\] ", "" if agrees else "n")
    assert wizard.wait() == 0

    written = yaml.safe_load(egress.config.read_text()).get("upstream") or {}
    assert ("corp.test" in str(written.get("no_proxy"))) == agrees
    assert (PASSWORD in egress.dotenv.read_text()) == agrees
    egress.pin()
    egress("start")
    assert egress.proxy().get("https://openrouter.ai/").status == 200
    assert parent.requests == [f"CONNECT {upstream.address}"] * agrees


def test_unasked_setup_only_mentions_the_hosts_proxy_and_never_offers_our_own(egress, proxy):
    theirs = egress("setup", "--yes", env={"HTTPS_PROXY": "http://proxy.corp.test:3128"})
    ours = egress("setup", "--yes", env=egress.client_environment())

    assert "proxy.corp.test:3128" in theirs.stdout
    assert "names the proxy" not in ours.stdout
    assert "proxy" not in yaml.safe_load(egress.config.read_text())["upstream"]
