"""A key whose base URL names a gateway is the gateway's, and goes nowhere else."""

import json
import subprocess
import sys

import pytest
import yaml

from harness.egress import DEFAULT_KEYS
from harness.hermes import Wrapper
from harness.keys import ACME_KEY, OTHER_KEY, bearer
from harness.upstream import API, DOCS, PLAIN

URL = f"https://{API}/v1"
KEY = {"OPENAI_API_KEY": ACME_KEY}
GATEWAY = KEY | {"OPENAI_BASE_URL": URL}
CALL = 'curl -sS -H "Authorization: Bearer $OPENAI_API_KEY" "$OPENAI_BASE_URL/models"'


def hosts_of(egress) -> dict[str, list[str]]:
    return {name: entry["hosts"] for name, entry in egress.credentials().items()}


def set_model(egress, **model: str) -> None:
    egress.dotenv.with_name("config.yaml").write_text(yaml.safe_dump({"model": model}))


def findings(egress) -> list[tuple[str, str]]:
    """What `doctor` says of base URLs. With no engine in PATH, it tries no sandbox."""
    report = json.loads(egress("doctor", "--json", code=None, env={"PATH": "/absent"}).stdout)
    texts = [(entry["result"], f"{entry['what']}: {entry.get('problem')}") for entry in report]
    return [(result, text) for result, text in texts if "URL" in text]


@pytest.fixture
def gateway(egress):
    egress.write_keys(**GATEWAY)
    egress("setup")
    egress.pin()
    return egress


def test_the_real_sdk_reaches_the_gateway_and_the_vendor_is_closed(gateway, upstream):
    gateway("start")
    program = "import openai; openai.OpenAI().models.with_raw_response.list()"

    subprocess.run([sys.executable, "-c", program], env=gateway.client_environment(), check=True)

    assert (upstream.last.header("Host"), upstream.last.target) == (API, "/v1/models")
    assert upstream.last_key == ACME_KEY
    proxy = gateway.proxy()
    response = proxy.get("https://api.openai.com/", bearer(proxy.tokens["OPENAI_API_KEY"]))
    assert response.refusal == (403, "host_not_allowed")


@pytest.mark.parametrize("command", [["setup"], ["protect", "OPENAI_API_KEY"]], ids=" ".join)
@pytest.mark.parametrize(
    ("in_file", "in_shell", "host", "url"),
    [
        (URL, None, API, URL),
        (None, URL, API, URL),
        (URL, f"https://{DOCS}", API, URL),
        (f"https://{API}:8443/v1", None, f"{API}:8443", f"https://{API}:8443/v1"),
        (f"{API}/v1", None, API, URL),
        (f"{URL}?api-version=1", None, API, f"{URL}?api-version=1"),
        ("https://openrouter.ai/api/v1", None, "openrouter.ai", "https://openrouter.ai/api/v1"),
    ],
)
def test_the_key_is_bound_to_the_gateway_alone(egress, command, in_file, in_shell, host, url):
    egress.write_keys(**KEY, OPENAI_BASE_URL=in_file or "")

    said = egress(*command, env={"OPENAI_BASE_URL": in_shell or ""}).stdout

    assert (
        f"OPENAI_BASE_URL names its endpoint, so the key of OPENAI_API_KEY goes to {host}" in said
    )
    assert f"Sandboxes get OPENAI_BASE_URL={url}\n" in said
    assert hosts_of(egress) == {"OPENAI_API_KEY": [host]}


def test_the_vendors_own_url_keeps_its_hosts_and_reaches_the_sandbox(egress):
    url = "https://open.bigmodel.cn/api/coding/paas/v4"
    egress.write_keys(ZAI_API_KEY=ACME_KEY, GLM_BASE_URL=url)

    egress("setup")

    assert hosts_of(egress) == {"ZAI_API_KEY": ["api.z.ai", "open.bigmodel.cn"]}
    assert egress.client_environment()["GLM_BASE_URL"] == url


def test_each_url_reaches_the_sandbox_under_its_own_variable(egress):
    urls = {"GEMINI_BASE_URL": f"https://{API}/v1beta", "GOOGLE_GEMINI_BASE_URL": f"https://{API}"}
    egress.write_keys(GOOGLE_API_KEY=ACME_KEY, **urls)

    egress("setup")

    assert hosts_of(egress) == {"GOOGLE_API_KEY": [API]}
    assert urls.items() <= egress.client_environment().items()


@pytest.mark.parametrize(
    ("url", "reason"),
    [
        (f"http://{API}/v1", "protect OPENAI_API_KEY --plaintext"),
        ("http://api.openai.com/v1", "unencrypted"),
        ("http://localhost:4000/v1", "protect OPENAI_API_KEY --plaintext"),
        ("https://localhost:4000/v1", "upstream.connect_to"),
        (f"https://me:{OTHER_KEY}@{API}/v1", "password"),
        (f"https://me:1/{OTHER_KEY}@{API}/v1", "password"),
        (f"{URL}?code={OTHER_KEY}", "may hold a key"),
        (f"{URL}/{ACME_KEY}", "the key itself"),
        (f"ftp://{API}", "not a URL"),
        ("'https://two words'", "not a URL"),
    ],
)
def test_a_url_that_cannot_be_used_leaves_the_key_out_and_says_why(egress, url, reason):
    egress.write_keys(**KEY, OPENAI_BASE_URL=url)

    assert reason in egress("setup").stdout
    assert reason in egress("setup", "--only", "OPENAI_API_KEY", code=1).stderr
    assert reason in egress("protect", "OPENAI_API_KEY", code=2).stderr
    assert hosts_of(egress) == {}


@pytest.mark.parametrize("server", [PLAIN, "localhost:{}", "127.0.0.1:{}", "0.0.0.0:{}"])
def test_with_consent_a_plain_gateway_works_even_on_the_hosts_loopback(
    egress, plain_upstream, server
):
    port = plain_upstream.address.rpartition(":")[2]
    egress.write_keys(**KEY, OPENAI_BASE_URL=f"http://{server.format(port)}/v1")
    egress.configure(credentials={})

    egress("protect", "OPENAI_API_KEY", "--plaintext")
    egress("run", "--backend", "local", "--", "sh", "-c", CALL)

    assert (plain_upstream.last.target, plain_upstream.last_key) == ("/v1/models", ACME_KEY)
    assert [result for result, _ in findings(egress)] == ["ok"]


def test_a_gateway_on_loopback_is_not_asked_of_the_parent_proxy(egress, plain_upstream, upstream):
    egress.write_keys(**KEY, OPENAI_BASE_URL=f"http://{plain_upstream.address}/v1")
    egress.configure(credentials={}, upstream={"proxy": f"http://{upstream.address}"})

    egress("protect", "OPENAI_API_KEY", "--plaintext")
    egress("run", "--backend", "local", "--", "sh", "-c", CALL)

    assert (plain_upstream.last_key, upstream.connections) == (ACME_KEY, 0)


def test_a_private_gateway_is_bound_and_the_setting_that_opens_it_is_named(egress):
    egress.write_keys(**KEY, OPENAI_BASE_URL="https://10.1.2.3/v1")

    assert "upstream.allow_cidrs" in egress("setup").stdout


def test_the_unasked_setup_of_run_binds_it_and_says_so(egress):
    egress.write_keys(**GATEWAY, XAI_API_KEY=OTHER_KEY, XAI_BASE_URL=f"http://{API}")

    done = egress("run", "--backend", "local", "--", "printenv", "OPENAI_BASE_URL")

    assert done.stdout == f"{URL}\n"
    assert f"goes to {API} alone" in done.stderr
    assert "left out XAI_API_KEY" in done.stderr


def test_the_wizard_binds_a_pasted_key_whatever_it_looks_like(egress):
    wizard = egress.on_terminal("setup", env={"OPENROUTER_BASE_URL": URL})
    wizard.answer(r"Which provider.*?\] ", "1")
    wizard.answer(r"Paste your OPENROUTER_API_KEY.*?: ", ACME_KEY)
    wizard.answer(r"Choose \[1\] ", "")

    assert wizard.wait() == 0
    assert hosts_of(egress) == {"OPENROUTER_API_KEY": [API]}


def test_minted_tokens_come_with_the_url_of_their_own_credentials(gateway):
    gateway.write_keys(**GATEWAY, GROQ_API_KEY=OTHER_KEY)
    gateway("protect", "GROQ_API_KEY")
    gateway("start")

    assert f"OPENAI_BASE_URL={URL}\n" in gateway("token", "mint", "a", "--format", "docker").stdout
    assert "BASE_URL" not in gateway("token", "mint", "b", "--only", "GROQ_API_KEY").stdout
    assert "BASE_URL" not in gateway("run", "--backend=local", "--only=none", "env").stdout


@pytest.mark.parametrize("link", ["auto", "stream"])
def test_a_container_of_run_gets_the_url(gateway, sandboxes, upstream, link):
    gateway("run", "--image", sandboxes.image, "--link", link, "--", "sh", "-c", CALL)

    assert (upstream.last.header("Host"), upstream.last_key) == (API, ACME_KEY)


def test_a_container_of_hermes_gets_the_url_even_if_it_is_older_than_the_entry(
    configured, sandboxes, upstream
):
    wrapper = Wrapper(configured, sandboxes.image)
    container = wrapper.detach()
    configured.write_keys(**DEFAULT_KEYS, **GATEWAY)
    configured("protect", "OPENAI_API_KEY")

    wrapper("exec", container, "sh", "-c", CALL)

    assert (upstream.last.header("Host"), upstream.last_key) == (API, ACME_KEY)


AZURE = "acme.openai.azure.com"


@pytest.mark.parametrize(
    ("variable", "provider", "url", "host"),
    [
        ("DEEPSEEK_API_KEY", "DeepSeek", URL, API),
        ("DEEPSEEK_API_KEY", "xai", URL, "api.deepseek.com"),
        ("ANTHROPIC_API_KEY", "anthropic", f"https://{API}/anthropic/", API),
        ("ANTHROPIC_API_KEY", "anthropic", "https://openrouter.ai/api/v1", "api.anthropic.com"),
        ("CUSTOM_API_KEY", "vllm", URL, API),
        ("OPENAI_API_KEY", "custom", f"https://{AZURE}/openai/v1", AZURE),
        ("OPENAI_API_KEY", "custom", "http://localhost:11434/v1", "api.openai.com"),
        ("OPENAI_API_KEY", "auto", "https://openrouter.ai/api/v1", "api.openai.com"),
    ],
)
def test_model_base_url_moves_the_key_that_hermes_sends_there(
    egress, variable, provider, url, host
):
    egress.write_keys(**{variable: ACME_KEY})
    set_model(egress, provider=provider, base_url=url)

    egress("setup")

    assert hosts_of(egress) == {variable: [host]}


@pytest.mark.parametrize("setting", ["model.base_url", "CUSTOM_BASE_URL"])
def test_beside_a_custom_endpoint_the_user_says_whose_the_openai_key_is(egress, setting):
    egress.write_keys(**KEY, CUSTOM_BASE_URL=URL if setting == "CUSTOM_BASE_URL" else "")
    set_model(egress, provider="custom", base_url=URL if setting == "model.base_url" else "")

    assert f"{setting} leads to {API}, and the key may be for that" in egress("setup").stdout
    assert hosts_of(egress) == {}

    egress("protect", "OPENAI_API_KEY", "api.openai.com")
    assert findings(egress) == []


@pytest.mark.parametrize(
    "entry",
    [None, {"hosts": ["api.openai.com", API]}, {"base_url": f"https://{DOCS}/v1"}],
    ids=["the vendor", "both", "an earlier gateway"],
)
def test_doctor_finds_a_key_that_can_go_astray_and_its_fix_works(egress, entry):
    egress.write_keys(**GATEWAY)
    egress.configure(credentials={"OPENAI_API_KEY": entry})

    [(result, text)] = findings(egress)
    assert result == "FAIL"
    assert "run `hermes-egress protect OPENAI_API_KEY`" in text
    assert "run `hermes-egress protect OPENAI_API_KEY`" in egress("setup").stdout

    egress("protect", "OPENAI_API_KEY")
    assert hosts_of(egress) == {"OPENAI_API_KEY": [API]}
    assert [result for result, _ in findings(egress)] == ["ok"]


def test_a_url_that_returns_to_the_vendor_takes_the_key_from_the_gateway(gateway):
    gateway.write_keys(**KEY, OPENAI_BASE_URL="https://api.openai.com/v1")
    assert [result for result, _ in findings(gateway)] == ["FAIL"]

    gateway("protect", "OPENAI_API_KEY")

    assert hosts_of(gateway) == {"OPENAI_API_KEY": ["api.openai.com"]}


def test_hosts_that_the_user_names_are_kept_and_get_the_url_only_if_it_leads_there(egress):
    egress.write_keys(**GATEWAY, XAI_API_KEY=OTHER_KEY, XAI_BASE_URL=URL)

    egress("protect", "OPENAI_API_KEY", API)
    assert "is not among the `hosts`" in egress("protect", "XAI_API_KEY", DOCS).stdout
    egress("protect", "XAI_API_KEY")
    egress("setup")

    assert hosts_of(egress) == {"OPENAI_API_KEY": [API], "XAI_API_KEY": [DOCS]}
    assert {"OPENAI_BASE_URL", "XAI_BASE_URL"} & set(egress.client_environment()) == {
        "OPENAI_BASE_URL"
    }
    assert [result for result, _ in findings(egress)] == ["note"]


@pytest.mark.parametrize(
    ("entry", "reason"),
    [
        ({"base_url": URL, "hosts": [DOCS]}, "not among this credential's `hosts`"),
        ({"base_url": f"http://{API}"}, "plaintext: true"),
        ({"base_url": f"https://me:password@{API}"}, "a user name or a password"),
        ({"base_url": {"HTTPS_PROXY": URL}}, "ends in _URL"),
        ({"base_url": [URL]}, "a single value"),
    ],
)
def test_a_bad_base_url_in_the_config_is_refused_with_its_line(egress, entry, reason):
    egress.configure(credentials={"OPENAI_API_KEY": entry})

    errors = egress("check", URL, code=2).stderr

    assert reason in errors
    assert f"{egress.config}:" in errors
