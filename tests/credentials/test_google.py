"""A Google account stays outside; the SDK gets a stand-in file, and needs no change."""

import base64
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import pytest
import requests
from google.auth import jwt
from google.auth.exceptions import RefreshError
from google.auth.transport.requests import Request
from google.oauth2.service_account import Credentials, IDTokenCredentials

from harness.aws import ID, check_signature
from harness.aws import KEYS as AWS_KEYS
from harness.keys import FOREIGN_KEY, MARK, bearer, make_key
from harness.minting import (
    GOOGLE,
    TOKEN_URL,
    TokenEndpoint,
    access_token,
    form_of,
    public_key,
    refresh_token,
    service_account,
    shows_private_key,
)
from harness.upstream import API

HOST = "generativelanguage.googleapis.com"
URL = f"https://{HOST}/v1/models"
SCOPE = "https://www.googleapis.com/auth/cloud-platform"

BOTH_SDKS = f"""
import boto3, google.auth
from google.auth.transport.requests import AuthorizedSession
credentials, project = google.auth.default(scopes=["{SCOPE}"])
print(project, AuthorizedSession(credentials).get("{URL}").status_code)
bedrock = boto3.client("bedrock-runtime", "eu-west-1", endpoint_url="https://{API}")
print(bedrock.invoke_model(modelId="acme.model-v1:0", body="[]")["body"].read())
"""


@pytest.fixture
def endpoint(egress, upstream):
    egress.pins["*.googleapis.com"] = upstream.address
    return TokenEndpoint(upstream)


@pytest.fixture
def account(egress, endpoint):
    file = egress.home / "keys" / "account.json"
    file.parent.mkdir()
    file.write_text(json.dumps(service_account(), indent=2))
    yield file
    for kept in filter(Path.is_file, egress.state.rglob("*")):
        assert not shows_private_key(kept.read_text(errors="replace")), kept


def serve(egress, account, **settings):
    return egress.serve({GOOGLE: str(account)}, credentials={GOOGLE: settings})


def transport(handed: dict[str, str]) -> Request:
    session = requests.Session()
    session.trust_env = False
    session.proxies, session.verify = {"https": handed["HTTPS_PROXY"]}, handed["SSL_CERT_FILE"]
    return Request(session)


def calls(upstream) -> list[str]:
    seen = [request for request in upstream.requests if request.path == "/v1/models"]
    return [request.header("Authorization").removeprefix("Bearer ") for request in seen]


def test_google_auth_works_from_the_stand_in_file(egress, upstream, endpoint, account):
    proxy = serve(egress, account)
    handed = egress.client_environment()
    stand_in = Credentials.from_service_account_file(handed[GOOGLE], scopes=[SCOPE])
    assert stand_in.project_id == "acme-project"

    stand_in.refresh(transport(handed))
    assert stand_in.token == proxy.tokens[GOOGLE]
    self_signed = jwt.Credentials.from_signing_credentials(stand_in, audience=URL)
    self_signed.refresh(None)
    for token in (stand_in.token, self_signed.token.decode()):
        assert proxy.get(URL, bearer(token)).status == 200
    assert calls(upstream) == [access_token(1)] * 2

    (minting,) = endpoint.requests
    form = form_of(minting)
    assert form["grant_type"] == "urn:ietf:params:oauth:grant-type:jwt-bearer"
    claims = jwt.decode(form["assertion"], public_key(), audience=TOKEN_URL)
    assert (claims["iss"], claims["scope"]) == (service_account()["client_email"], SCOPE)
    assert jwt.decode_header(form["assertion"])["kid"] == service_account()["private_key_id"]

    with pytest.raises(RefreshError, match="on behalf of another user"):
        stand_in.with_subject("boss@acme.test").refresh(transport(handed))
    identity = IDTokenCredentials.from_service_account_file(handed[GOOGLE], target_audience=URL)
    with pytest.raises(RefreshError, match="is for an ID token"):
        identity.refresh(transport(handed))

    egress("setup", "--rotate-tokens")
    with pytest.raises(RefreshError, match="token_invalid"):
        stand_in.refresh(transport(handed))
    assert proxy.get(URL, bearer(self_signed.token.decode())).refusal == (401, "token_invalid")
    assert egress.proxy().tokens[GOOGLE] in Path(egress.client_environment()[GOOGLE]).read_text()


def test_no_response_shows_the_access_token_or_the_private_key(egress, upstream, account):
    proxy = serve(egress, account)
    pem = service_account()["private_key"].encode()
    in_json = json.dumps(pem.decode()).encode()
    connection = proxy.tunnel(HOST)

    for text in (access_token(1).encode(), pem, in_json):
        for sent in (text, base64.b64encode(text)):
            connection.send_request("GET", "/held", bearer(proxy.tokens[GOOGLE]))
            held = upstream.take()
            held.begin()
            for start in range(0, len(sent), 50):
                held.write(sent[start : start + 50])
            held.end()
            held.release()
            shown = connection.response().body
            assert len(shown) == len(sent)
            assert shown.count(b"*") > len(sent) * 0.8


def test_other_keys_are_refused_on_the_accounts_hosts(egress, upstream, account):
    proxy = serve(egress, account)
    cases = [
        ("", bearer(FOREIGN_KEY)),
        ("", {"x-goog-api-key": FOREIGN_KEY}),
        (f"?access_token={FOREIGN_KEY}", {}),
    ]
    for query, fields in cases:
        assert proxy.get(URL + query, fields).refusal == (403, "foreign_credential")
    assert calls(upstream) == []


def test_a_users_login_is_refreshed_with_the_configured_scopes(egress, upstream, endpoint, account):
    secrets = {"client_secret": make_key("client"), "refresh_token": make_key("refresh", "1//")}
    login = {"client_id": "app", **secrets}
    account.write_text(json.dumps({"type": "authorized_user", "token_uri": TOKEN_URL, **login}))
    proxy = serve(egress, "", source={"file": str(account)}, oauth={"scope": ["a", "b"]})
    upstream.routes["/v1"] = lambda call: call.reply(json.dumps(secrets).encode())

    assert MARK not in str(proxy.get(URL, bearer(proxy.tokens[GOOGLE])))
    assert calls(upstream) == [access_token(1)]
    assert form_of(endpoint.requests[0]) == {"grant_type": "refresh_token", "scope": "a b", **login}


def write_login(file: Path, **fields) -> None:
    login = {"type": "authorized_user", "token_uri": TOKEN_URL, "client_id": "app"}
    secrets = {"client_secret": make_key("client"), "refresh_token": refresh_token(0)}
    file.write_text(json.dumps(login | secrets | fields))


def test_a_new_refresh_token_is_saved_and_each_is_used_once(egress, upstream, endpoint, account):
    endpoint.rotates = True
    write_login(account, account="ada@acme.test")
    serve(egress, account)

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(partial(egress, code=None), ["doctor", "restart", "doctor"]))
    egress("stop")  # in a restart, the old daemon could refresh after the new one has
    egress("start")

    sent = [form_of(request)["refresh_token"] for request in endpoint.requests]
    assert len(sent) >= 3
    assert sent == [refresh_token(number) for number in range(len(sent))]
    saved = json.loads(account.read_text())
    assert (saved["refresh_token"], saved["account"]) == (refresh_token(len(sent)), "ada@acme.test")
    proxy = egress.proxy()
    upstream.routes["/v1"] = lambda call: call.reply(saved["refresh_token"].encode())
    assert MARK not in str(proxy.get(URL, bearer(proxy.tokens[GOOGLE])))


def test_a_new_refresh_token_that_cannot_be_saved_is_refused(egress, endpoint, account):
    endpoint.rotates = True
    write_login(account)
    egress.configure(credentials={GOOGLE: {"source": {"command": ["cat", str(account)]}}})

    said = egress("start", code=1).stderr

    assert "replaced the refresh token" in said
    assert "a login in a file" in said


QUOTA_HEADER = f"""
import google.auth
from google.auth.transport.requests import AuthorizedSession
AuthorizedSession(google.auth.default(scopes=["{SCOPE}"])[0]).get("{URL}").raise_for_status()
"""


def test_a_logins_quota_project_reaches_google(egress, upstream, account):
    def project_sent() -> str | None:
        return upstream.requests[-1].header("x-goog-user-project")

    write_login(account, quota_project_id="acme-billing")
    serve(egress, account)
    python = [sys.executable, "-c", QUOTA_HEADER]

    subprocess.run(python, env=egress.client_environment(), check=True)
    assert project_sent() == "acme-billing"
    egress("run", "--backend", "local", *python)
    assert project_sent() == "acme-billing"
    egress("run", "--backend", "local", "-e", "GOOGLE_CLOUD_QUOTA_PROJECT=other", *python)
    assert project_sent() == "other"

    account.write_text(json.dumps(service_account()))
    egress("reload")
    egress("run", "--backend", "local", *python)
    assert project_sent() is None


def test_an_unusable_account_stops_the_start_with_the_reason(egress, endpoint, account):
    egress.write_keys(**{GOOGLE: str(account)})
    egress.configure(credentials={GOOGLE: None})
    cases = [
        ({"type": "external_account"}, "service_account"),
        ({"client_email": None}, "client_email"),
        ({"private_key": "junk"}, "not an RSA key"),
        ({"token_uri": TOKEN_URL.replace("https", "http")}, "token_uri"),
    ]
    for change, reason in cases:
        account.write_text(json.dumps(service_account() | change))
        said = egress("start", code=1).stderr
        assert reason in said
        assert str(account) in said
    assert endpoint.requests == []


def test_a_sandbox_reads_its_own_stand_in_but_not_the_account(egress, sandboxes, account):
    egress.serve({GOOGLE: str(account)}, credentials={}, sandbox={"docker_extra_args": ["-u77"]})
    assert f"protect {GOOGLE}" in egress("setup", "--yes").stdout
    egress("protect", GOOGLE)

    shown = sandboxes.run(f'cat "${GOOGLE}"', ["-e", GOOGLE], env={GOOGLE: str(account)}).stdout
    assert not shows_private_key(shown)
    token = json.loads(shown)["private_key_id"]
    assert token.startswith("hegress")
    assert token != egress.proxy().tokens[GOOGLE]
    refused = sandboxes.run("true", ["-v", f"{account.parent}:/keys"], code=125)
    assert "Google account" in refused.stderr


@pytest.mark.heavy
def test_the_sdks_find_their_stand_ins_in_a_sandbox(
    egress, sandboxes, large_image, upstream, account
):
    keys = AWS_KEYS | {GOOGLE: str(account)}
    egress.serve(keys, credentials={GOOGLE: None, ID: {"hosts": [API]}})
    sandboxes.image = large_image
    flags = ["-e", "AWS_EC2_METADATA_DISABLED=true", "-e", "NO_GCE_CHECK=true"]

    shown = egress(*sandboxes.arguments("python3", "-c", BOTH_SDKS, flags=flags)).stdout
    assert "acme-project 200" in shown
    assert "hello from the provider" in shown
    assert calls(upstream) == [access_token(1)]
    check_signature(next(seen for seen in upstream.requests if seen.path.startswith("/model/")))
