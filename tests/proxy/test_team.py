"""A listener off loopback: minted tokens, TLS to the proxy itself, and replicas."""

import json
import os
import signal
import ssl
import subprocess
import sys
from contextlib import ExitStack, closing
from functools import partial

import pytest

from harness.client import Connection, Proxy
from harness.egress import WORKER_DEATH, clean_environment
from harness.keys import ACME_KEY, basic, bearer
from harness.network import IPV4, Network, namespaces_work
from harness.upstream import API, DENIED, DOCS, PLAIN, Upstream
from harness.waiting import wait_for
from provider import GREETING

LISTEN = f"{IPV4}:9090"
NAME = "cdn.acme.test"  # the proxy's own, where it has a certificate of the user's

HTTPX = f"""
import os, httpx
headers = {{"Authorization": "Bearer " + os.environ["ACME_KEY"]}}
print(httpx.get("https://{API}/", headers=headers).text, end="")
"""


@pytest.fixture
def server(egress, network, identity):
    """The provider, inside the test's network."""
    with (
        closing(Upstream(identity.server_context(), network.listen("127.0.0.1", 0))) as secure,
        closing(Upstream(None, network.listen("127.0.0.1", 0))) as plain,
    ):
        egress.pins = dict.fromkeys((API, DOCS, DENIED), secure.address) | {PLAIN: plain.address}
        secure.plain = plain
        yield secure


def mint(egress, name, *flags):
    return json.loads(egress("token", "mint", name, "--json", *flags).stdout)


def password(token):
    return {"Proxy-Authorization": basic("token", token)}


class Member:
    """Runs real clients with what `token mint` printed."""

    def __init__(self, egress, network, *flags):
        self.variables = mint(egress, "ada", *flags)
        self._enter = network.enter
        self._environment = clean_environment(egress.home) | self.variables

    def start(self, *command):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen([*self._enter, *command], env=self._environment, **pipes)

    def start_curl(self, *arguments):
        trust = ["--proxy-cacert", self.variables["SSL_CERT_FILE"]]
        return self.start("curl", "-sSN", "-m50", *trust, *arguments)

    def curl(self, *arguments):
        key = f"Authorization: Bearer {self.variables['ACME_KEY']}"
        return output_of(self.start_curl("-H", key, *arguments))


def output_of(process):
    output, errors = process.communicate(timeout=60)
    assert process.returncode == 0, errors
    return output


@pytest.fixture
def member(egress, network, server):
    egress.serve(listen=LISTEN, listen_tls=True, allow=[DOCS, PLAIN])
    return Member(egress, network)


def test_only_a_minted_token_gets_in_and_a_407_keeps_the_connection(egress, server):
    proxy = egress.serve(listen=LISTEN)
    minted, revoked = mint(egress, "ada")["ACME_KEY"], mint(egress, "bob")["ACME_KEY"]
    egress("token", "revoke", "bob")
    plain = proxy.connect(f"{API}:443")

    for headers in ({}, *map(password, ("a guess", proxy.tokens["ACME_KEY"], revoked))):
        assert plain.request("CONNECT", plain.host, headers).refusal == (407, "proxy_auth_required")
    assert server.connections == 0
    plain.send_request("CONNECT", plain.host, password(minted))
    assert plain.response_head().status == 200

    with proxy.tls.wrap_socket(plain.socket, server_hostname=API) as secured:
        tunnel = Connection(secured, API)
        assert tunnel.get("/", bearer(minted)).status == 200
    assert server.last_key == ACME_KEY
    assert egress.audit(5)[-1]["sandbox"] == "ada"


@pytest.mark.heavy
def test_mint_writes_what_a_client_elsewhere_needs_and_no_more(configured):
    configured.configure(listen=LISTEN, listen_tls=True)
    configured("setup", "--yes")
    flags = ("--proxy", "proxy.acme.test", "--files", "files")

    variables = mint(configured, "ada", *flags)

    assert variables["HTTPS_PROXY"].startswith("https://token:")
    assert variables["HTTPS_PROXY"].endswith("@proxy.acme.test:9090")
    assert variables["SSL_CERT_FILE"] == "/.hermes-egress/bundle.pem"
    assert str(configured.home) not in json.dumps(variables)
    (bundle,) = (configured.home / "files").iterdir()
    assert (configured.state / "ca.crt").read_text() in bundle.read_text()
    assert json.loads(configured("token", "env", "ada", "--json", *flags).stdout) == variables
    assert "--proxy" in configured("token", "mint", "bob", "--proxy", "a b", code=2).stderr
    assert "bob" not in configured("token", "ls").stdout


@pytest.mark.heavy
def test_curl_speaks_tls_to_the_proxy_and_tls_inside_it(member, server):
    assert member.variables["HTTPS_PROXY"].startswith("https://")

    for version in ("--http1.1", "--http2"):
        assert member.curl(version, f"https://{API}/") == GREETING
        assert server.last_key == ACME_KEY
    assert output_of(member.start_curl(f"http://{PLAIN}/")) == GREETING


@pytest.mark.heavy
def test_httpx_and_git_speak_tls_to_the_proxy(member, server):
    assert output_of(member.start(sys.executable, "-c", HTTPX)) == GREETING
    assert server.last_key == ACME_KEY

    _, errors = member.start("git", "ls-remote", f"https://{DOCS}/project").communicate(timeout=60)
    assert server.last.path.startswith("/project/"), errors


def test_a_large_body_passes_both_layers_in_both_directions(member, server, tmp_path):
    body = os.urandom(16 << 20)
    (tmp_path / "body").write_bytes(body)
    server.routes["/echo"] = lambda call: call.reply(call.read_body())

    echoed = member.curl("-HExpect:", "--data-binary", f"@{tmp_path}/body", f"https://{API}/echo")

    assert (len(echoed), echoed == body) == (len(body), True)


@pytest.mark.parametrize("url", [f"https://{DOCS}/held", f"http://{PLAIN}/held"])
def test_a_cut_response_does_not_look_complete(member, server, url):
    for version in ("--http1.0", "--http1.1", "--http2"):
        curl = member.start_curl(version, url)
        call = (server.plain if PLAIN in url else server).take()
        call.begin()
        call.write(b"start\n")
        assert curl.stdout.readline() == b"start\n"

        call.drop()

        curl.communicate(timeout=60)
        assert curl.returncode in (18, 56, 92), version


def test_a_tls_listener_refuses_clear_text_and_still_wants_a_password(egress, server):
    proxy = egress.serve(listen=[LISTEN, "127.0.0.1:0"], listen_tls=True)
    target = f"{API}:443"

    refused = proxy.connect(target).request("CONNECT", target)
    assert refused.refusal == (400, "bad_request")
    assert "https://" in refused.error["message"]

    with proxy.tls.wrap_socket(proxy.connect().socket, server_hostname=IPV4) as secured:
        connection = Connection(secured, target)
        for _ in range(2):
            assert connection.request("CONNECT", target).refusal == (407, "proxy_auth_required")

    proxy.address = egress.status()["listen"][1]
    assert proxy.get(f"https://{DOCS}/").status == 200


def test_the_listener_takes_a_certificate_of_the_users(egress, server, authority, identity):
    files = {"certificate": str(identity.certificate), "key": str(identity.key)}
    proxy = egress.serve(listen=LISTEN, listen_tls=files)
    trust = ssl.create_default_context(cafile=authority.certificate)

    egress.configure(listen=LISTEN, listen_tls=files | {"key": str(egress.state / "ca.key")})
    assert "listen_tls" in egress("reload", code=2).stderr

    with trust.wrap_socket(proxy.connect().socket, server_hostname=NAME) as secured:
        assert Connection(secured, PLAIN).get(f"http://{PLAIN}/").status == 407


class Replica:
    """Has a network and a provider of its own, and the home folder mounted read-only."""

    def __init__(self, egress, identity, folder, cleanup):
        folder.mkdir()
        network = cleanup.enter_context(closing(Network(folder)))
        listener = network.listen("127.0.0.1", 8443)
        self.server = cleanup.enter_context(closing(Upstream(identity.server_context(), listener)))
        mount = ["mount", "--bind", "-o", "ro", egress.home, egress.home]
        subprocess.run([*network.enter, *mount], check=True)
        with pytest.raises(OSError, match="Read-only"):
            network.seen_inside(egress.state / "probe").touch()

        outside, egress.program = egress.program, [*network.enter, *egress.program]
        self.advice = egress("start", "--foreground", code=1).stderr
        self.daemon = egress.spawn("start", "--read-only")
        egress.program = outside
        self._proxy = Proxy(LISTEN, egress.state / "ca.crt", {}, network.new_socket, cleanup)
        self.wait_to_say("serving")

    def wait_to_say(self, word):
        wait_for(f"a replica to say {word}", lambda: word in self.daemon.errors)

    def admits(self, token):
        with closing(self._proxy.connect(f"{API}:443")) as connection:
            connection.send_request("CONNECT", connection.host, password(token))
            return connection.response_head().status == 200

    def get(self, token, host=API):
        with closing(self._proxy.tunnel(host, headers=password(token))) as connection:
            return connection.get("/", bearer(token) if host == API else {})


def test_replicas_serve_from_one_read_only_folder(egress, identity, tmp_path):
    if not namespaces_work():
        pytest.skip("this user may not make user, mount and network namespaces")
    settings = {"listen": LISTEN, "credentials": {"ACME_KEY": {"hosts": [API], "rate": "1/hour"}}}
    egress.pins = dict.fromkeys((API, DENIED), "127.0.0.1:8443")
    egress.write_keys(ACME_KEY=ACME_KEY)
    egress.configure(**settings)
    egress("setup", "--yes")
    ada = mint(egress, "ada")["ACME_KEY"]

    with ExitStack() as cleanup:
        replicas = [Replica(egress, identity, tmp_path / name, cleanup) for name in "ab"]
        for replica in replicas:
            assert "--read-only" in replica.advice
            assert [replica.get(ada).status for _ in range(2)] == [200, 429]  # each counts its own
            assert replica.server.last_key == ACME_KEY
            record = json.loads(replica.daemon.expect(r"[^\n]+\n").group())
            assert (record["sandbox"], record["host"], record["status"]) == ("ada", API, 200)

        egress("token", "revoke", "ada")
        bob = mint(egress, "bob")["ACME_KEY"]
        for replica in replicas:
            wait_for("the new token", partial(replica.admits, bob))
            assert not replica.admits(ada)

        egress("allow", DENIED)
        for replica in replicas:
            replica.daemon.process.send_signal(signal.SIGHUP)
            replica.wait_to_say("reloaded")
            wait_for("the new config", lambda one=replica: one.get(bob, DENIED).status == 200)
            replica.daemon.process.terminate()
            assert replica.daemon.wait() == 0
            assert WORKER_DEATH not in replica.daemon.errors
            assert all(map(json.loads, replica.daemon.output.splitlines()))
    assert not (egress.state / "audit.log").exists()
