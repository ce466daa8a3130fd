"""What a token may do: methods, paths, rates, and what one sandbox is granted."""

from concurrent.futures import ThreadPoolExecutor

from harness.egress import ACME, DEFAULT_KEYS
from harness.hermes import Wrapper
from harness.http2 import dial
from harness.keys import ACME_KEY, OPENROUTER_KEY, bearer
from harness.launcher import CALL, NAMED
from harness.streams import OpenStream
from harness.upstream import API, DENIED, DOCS
from harness.waiting import wait_for

ADMITTED = ["/v1/", "/v1/@acme%2fwidget", "/v1/a%20b?next=/../admin", "/v1/a.b/.well-known"]
REFUSED = [
    *("/v1", "/V1/a", "/v1x/a", "//v1/a", "/%761/a", "/admin?/v1/", "/v1/../admin", "/v1/./a"),
    *("/v1/%2e%2e/admin", "/v1/.%2E/admin", "/v1/%252e%252e/admin", "/v1/..%2fadmin"),
    *("/v1/..;x/admin", "/v1/..%5cadmin", "/v1/%c0%ae%c0%ae/admin", "/v1/%u002e%u002e/admin"),
    *("/v1/..%00/admin", "/v1/..%20/admin"),
]


def acme(**settings) -> dict:
    return {"OPENROUTER_API_KEY": None, "ACME_KEY": ACME | settings}


def test_no_spelling_of_a_path_slips_past_and_check_agrees(egress, upstream):
    proxy = egress.serve(credentials=acme(paths=["/v1/*"]))
    token = bearer(proxy.tokens["ACME_KEY"])

    for target in REFUSED:
        assert proxy.get(f"https://{API}{target}", token).refusal == (403, "rule_not_matched")
        assert "rule_not_matched" in egress("check", f"https://{API}{target}", code=1).stdout
    for target in ADMITTED:
        proxy.get(f"https://{API}{target}", token)
        egress("check", f"https://{API}{target}")

    assert [request.target for request in upstream.requests] == ADMITTED


def test_check_takes_a_tunnel_by_its_address_and_says_so_to_a_connect(configured):
    configured.configure(allow=[{"host": "git.acme.test:22", "tunnel": True}])

    assert "allowed as a tunnel" in configured("check", "git.acme.test:22").stdout
    assert "HOST:PORT" in configured("check", "connect", "git.acme.test:22", code=2).stderr


def test_methods_bind_the_override_header_too(egress, upstream):
    proxy = egress.serve(credentials=acme(methods=["get", "POST"]))
    url, token = f"https://{API}/", bearer(proxy.tokens["ACME_KEY"])

    assert proxy.request("DELETE", url, token).refusal == (403, "rule_not_matched")
    override = token | {"X-HTTP-Method-Override": "DELETE"}
    assert proxy.request("POST", url, override, b"").refusal == (403, "rule_not_matched")
    assert proxy.get(url, token).status == 200
    assert len(upstream.requests) == 1


def test_a_rate_is_exact_across_workers_and_a_reload(egress, upstream):
    proxy = egress.serve(workers=3, credentials=acme(rate="20/hour", methods=["GET", "POST"]))
    url, token = f"https://{API}/", bearer(proxy.tokens["ACME_KEY"])
    assert proxy.request("DELETE", url, token).status == 403  # which is not counted

    with ThreadPoolExecutor(8) as pool:
        responses = list(pool.map(lambda _: proxy.get(url, token), range(40)))

    assert len(upstream.requests) == 20
    refused = [response for response in responses if response.status != 200]
    assert [response.refusal for response in refused] == [(429, "rate_limited")] * 20
    assert all(3500 < int(response.header("Retry-After")) <= 3600 for response in refused)

    egress("reload")
    assert proxy.request("POST", url, token, b"x" * 100).refusal == (429, "rate_limited")
    assert proxy.get(url).status == 200
    other = bearer(proxy.tokens["OPENROUTER_API_KEY"])
    assert proxy.get("https://openrouter.ai/", other).status == 200


def test_a_rate_counts_each_stream_of_an_http2_connection(egress, upstream):
    proxy = egress.serve(credentials=acme(rate="5/hour"))
    client, token = dial(proxy), [("authorization", f"Bearer {proxy.tokens['ACME_KEY']}")]

    streams = [client.request("GET", "/", token) for _ in range(12)]

    assert [stream.response().status for stream in streams] == [200] * 5 + [429] * 7
    assert len(upstream.requests) == 5


def test_a_rate_comes_back_as_its_window_moves_on(egress, upstream):
    proxy = egress.serve(credentials=acme(rate="1/s"))
    connection, token = proxy.tunnel(API), bearer(proxy.tokens["ACME_KEY"])

    assert connection.get("/v1/a", token).status == 200
    wait_for("the next second", lambda: connection.get("/v1/b", token).status == 200)

    assert [request.path for request in upstream.requests] == ["/v1/a", "/v1/b"]


def test_removing_a_rule_ends_the_streams_that_relied_on_it_and_no_others(egress, proxy, upstream):
    docs = OpenStream(proxy, upstream, DOCS)
    api = OpenStream(proxy, upstream, API, bearer(proxy.tokens["ACME_KEY"]))
    other = OpenStream(proxy, upstream, "openrouter.ai", bearer(proxy.tokens["OPENROUTER_API_KEY"]))

    egress("allow", "--remove", DOCS)
    docs.expect_cut()
    assert api.carry() == other.carry() == "more"

    egress.configure(credentials=acme(paths=["/v1/*"]))
    egress("reload")
    api.expect_cut()
    assert other.carry() == "more"

    egress.configure(credentials={}, allow=["openrouter.ai"])
    egress("reload")
    other.expect_cut()


def test_removing_a_tunnel_ends_it(egress, upstream, authority):
    proxy = egress.serve(allow=[{"host": DOCS, "tunnel": True}])
    proxy.tls.load_verify_locations(authority.certificate)
    stream = OpenStream(proxy, upstream, DOCS)

    egress("allow", "--remove", DOCS)

    stream.expect_cut()


def fetch(host: str) -> str:
    return f"curl -sS https://{host}/"


def test_only_and_allow_shape_one_sandbox_and_its_rate_is_its_own(egress, launcher, upstream):
    proxy = egress.serve(credentials=acme(rate="1/day"), allow=["*.ai"])
    shell = launcher.shell(["--only", "ACME_KEY", "--allow", DENIED])

    assert "OPENROUTER" not in shell("env")
    assert "--only" in shell(fetch("openrouter.ai"))
    assert "hello" in shell(fetch(DENIED))
    assert proxy.get(f"https://{DENIED}/").refusal == (403, "host_not_allowed")

    assert proxy.get(f"https://{API}/", bearer(proxy.tokens["ACME_KEY"])).status == 200
    shell(CALL)
    assert upstream.last_key == ACME_KEY
    assert "429" in shell.attempt(CALL).output


def test_run_names_the_fix_for_each_denial_and_only_its_own(launcher):
    flags = [*NAMED, "--only", "OPENROUTER_API_KEY"]

    said = launcher.run(f"{fetch(API)}; {fetch(DENIED)}", flags).stderr

    assert f"denied: {API}, a host of ACME_KEY. To grant that, add it to --only" in said
    assert f"denied: {DENIED}. To allow one: hermes-egress allow {DENIED}" in said
    killed = launcher.shell(flags)
    killed(fetch(DENIED))
    killed.process.kill()
    killed.process.wait()
    assert "denied" not in launcher.run("true", flags).stderr


def test_sandbox_only_is_the_default_that_only_replaces(egress):
    egress.serve(sandbox={"only": ["OPENROUTER_API_KEY"]})

    def granted(*flags):
        variables = egress("run", "--backend", "local", *flags, "--", "env").stdout
        return [name for name in DEFAULT_KEYS if f"{name}=" in variables]

    assert granted() == ["OPENROUTER_API_KEY"]
    assert granted("--only", "ACME_KEY") == ["ACME_KEY"]
    assert granted("--only", "none") == []
    assert "sandbox.only" in egress("check", API).stdout
    assert "sandbox.only" not in egress("check", "openrouter.ai").stdout


def test_sandbox_only_binds_hermes_containers_and_narrows_them_live(configured, sandboxes):
    configured.configure(sandbox={"only": ["ACME_KEY"]})
    wrapper = Wrapper(configured, sandboxes.image)
    container = wrapper.detach()
    assert "OPENROUTER" not in wrapper("exec", container, "sh", "-c", f"{CALL} && env").stdout

    configured.configure(sandbox={"only": []})
    configured("reload")

    assert "host_not_allowed" in wrapper("exec", container, "sh", "-c", fetch(API)).stdout


def test_a_key_that_was_not_granted_does_not_enter_as_a_variable(launcher):
    flags = ["--only", "ACME_KEY", "-e", "OPENROUTER_API_KEY", "-e", "URL"]

    done = launcher.run("env", flags, env=DEFAULT_KEYS | {"URL": f"x:{OPENROUTER_KEY}@y"})

    assert "not granted" in done.stderr
    assert "OPENROUTER" not in done.stdout
    assert "URL=x:withheld-by-hermes-egress@y" in done.stdout


def test_a_sandboxs_tokens_expire(configured):
    script = f"while {CALL}; do sleep 0.05; done"

    done = configured("run", "--backend", "local", "--token-ttl", "1s", "--", "sh", "-c", script)

    assert "401" in done.stderr


def test_a_named_sandbox_keeps_its_grant_and_gets_new_tokens_after_a_revocation(
    egress, launcher, upstream
):
    shell = launcher.shell([*NAMED, "--only", "ACME_KEY", "--token-ttl", "1h"])

    egress("token", "revoke", "dev")

    assert "401" in shell.attempt(CALL).output
    assert "OPENROUTER" not in launcher.run(f"{CALL} && env", NAMED).stdout
    assert [request.header("Authorization") for request in upstream.requests] == [
        f"Bearer {ACME_KEY}"
    ]
    assert "never" not in egress("token", "ls").stdout.splitlines()[-1]
