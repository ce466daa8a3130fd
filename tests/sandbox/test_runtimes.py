"""Each runtime makes a swapped call from a container, with no setup of its own."""

from functools import partial

import pytest

from harness import images as recipes
from harness.egress import DEFAULT_KEYS
from harness.git_server import GitServer
from harness.keys import ACME_KEY, basic, make_key
from harness.upstream import API
from provider import GREETING

URL = f"https://{API}/"
GITHUB_KEY = make_key("github", "ghp_")
CLONE = "git clone -q https://github.com/project.git /tmp/project && cat /tmp/project/README"

PYTHON = f"""
import http.client, httpx, os, requests, ssl
headers = {{"Authorization": "Bearer " + os.environ["ACME_KEY"]}}
context = ssl.create_default_context()
context.verify_flags |= ssl.VERIFY_X509_STRICT
direct = http.client.HTTPSConnection("{API}", context=context)
direct.request("GET", "/", headers=headers)
print(direct.getresponse().read().decode(), end="")
print(requests.get("{URL}", headers=headers).text, end="")
print(httpx.get("{URL}", headers=headers).text, end="")
"""

RUBY = f'print Net::HTTP.get(URI("{URL}"), "Authorization" => "Bearer " + ENV["ACME_KEY"])'


@pytest.fixture
def java(configured, public_roots, sandboxes, images, tmp_path):
    sandboxes.image = images("java", partial(recipes.java_image, tmp_path))
    return lambda *flags: configured(*sandboxes.arguments("java", "Fetch", URL, flags=flags)).stdout


@pytest.fixture
def github(configured, sandboxes, images, upstream, tmp_path):
    """Serves the repository, and returns what protects its key."""
    sandboxes.image = images("tools_image", recipes.tools_image)
    upstream.routes["/project.git"] = GitServer(tmp_path, basic("x-access-token", GITHUB_KEY))
    configured.write_keys(**DEFAULT_KEYS, GH_TOKEN=GITHUB_KEY)
    return partial(configured, "protect", "GH_TOKEN")


@pytest.mark.heavy
def test_java_is_served_without_a_proxy_setting(java, upstream):
    assert java() == GREETING.decode()
    assert upstream.last_key == ACME_KEY


@pytest.mark.heavy
def test_java_keeps_its_trust_beside_the_users_own_options(java):
    own = ["-e", "JAVA_TOOL_OPTIONS=-Dgreeting=hi:"]

    assert java("--name", "box", *own) == "hi:" + GREETING.decode()
    assert java("--name", "box") == "hi:" + GREETING.decode()  # A named sandbox remembers -e.
    assert java("--name", "box", "-e", "JAVA_TOOL_OPTIONS=") == GREETING.decode()


@pytest.mark.heavy
def test_chromium_trusts_the_ca_by_its_managed_policy(
    configured, public_roots, sandboxes, images, upstream
):
    sandboxes.image = images("chromium", recipes.chromium_image)
    options = "--headless --no-sandbox --disable-gpu --disable-background-networking"

    done = sandboxes.run(f'chromium {options} --dump-dom "{URL}page?key=$ACME_KEY"')

    assert GREETING.decode() in done.stdout
    assert f"/page?key={ACME_KEY}" in [request.target for request in upstream.requests]


@pytest.mark.heavy
def test_pythons_ssl_requests_and_httpx_trust_the_ca(configured, sandboxes, large_image, upstream):
    sandboxes.image = large_image

    done = configured(*sandboxes.arguments("python3", "-c", PYTHON))

    assert done.stdout == 3 * GREETING.decode()
    sent = [request.header("Authorization") for request in upstream.requests]
    assert sent == 3 * [f"Bearer {ACME_KEY}"]


@pytest.mark.heavy
def test_pip_reads_a_private_index(configured, sandboxes, large_image, upstream):
    sandboxes.image = large_image
    page = b'<a href="acme-1.2-py3-none-any.whl">acme-1.2-py3-none-any.whl</a>'
    upstream.routes["/simple"] = lambda call: call.reply(page, 200, [("Content-Type", "text/html")])

    done = sandboxes.run(f"python3 -m pip index versions acme -i https://me:$ACME_KEY@{API}/simple")

    assert "acme (1.2)" in done.stdout
    assert upstream.last.header("Authorization") == basic("me", ACME_KEY)


@pytest.mark.heavy
def test_ruby_trusts_the_ca(configured, sandboxes, images, upstream):
    sandboxes.image = images("ruby", recipes.ruby_image)

    done = configured(*sandboxes.arguments("ruby", "--disable-gems", "-rnet/http", "-e", RUBY))

    assert done.stdout == GREETING.decode()
    assert upstream.last_key == ACME_KEY


def test_git_clones_with_gh_token_and_no_further_step(github, sandboxes):
    github()

    assert sandboxes.run(CLONE).stdout.strip() == GitServer.README


def test_git_uses_gh_token_beside_the_users_own_settings(github, sandboxes):
    github()
    own = "GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0=user.name GIT_CONFIG_VALUE_0=Ada"

    done = sandboxes.run(f"export {own}; git config user.name && {CLONE}")

    assert done.stdout.splitlines() == ["Ada", GitServer.README]


def test_git_uses_a_key_that_was_protected_after_its_sandbox_was_made(github, sandboxes):
    sandboxes.run("true", ["--name", "box"])
    github()

    assert sandboxes.run(CLONE, ["--name", "box"]).stdout.strip() == GitServer.README
