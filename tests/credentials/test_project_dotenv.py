"""Keys in a project's .env, as the source {dotenv: PATH}."""

import pytest
import yaml

from harness.keys import ACME_KEY, OPENROUTER_KEY, OTHER_KEY, bearer
from harness.upstream import API
from harness.waiting import wait_for


@pytest.fixture(autouse=True)
def dotenv(project):
    project.commit({".gitignore": ".env\n", "src/a": ""})
    project.write(
        {".env": f'OPENROUTER_API_KEY="{OPENROUTER_KEY}"\r\nexport ACME_KEY={ACME_KEY} # a\r\n'}
    )


def credentials(egress) -> dict:
    return yaml.safe_load(egress.config.read_text()).get("credentials") or {}


def test_setup_and_protect_find_them_and_an_edit_is_followed(egress, project, upstream):
    egress.folder = project / "src"
    assert "hermes-egress protect ACME_KEY HOST" in egress("setup", "--yes").stdout
    egress("protect", "ACME_KEY", API)
    egress.pin()
    egress("start")
    proxy = egress.proxy()

    def key_in_use():
        return proxy.get(f"https://{API}/", bearer(proxy.tokens["ACME_KEY"])) and upstream.last_key

    assert [entry["source"] for entry in credentials(egress).values()] == [
        {"dotenv": str(project / ".env")}
    ] * 2
    assert key_in_use() == ACME_KEY
    project.write({".env": f"ACME_KEY={OTHER_KEY}\n"})
    wait_for("the new key", lambda: key_in_use() == OTHER_KEY)

    (project / ".env").unlink()
    egress("restart")
    assert not egress.credentials()["ACME_KEY"]["ready"]


def test_a_file_that_came_with_the_clone_is_no_source(egress, project):
    project.git("add", "--force", ".env")

    egress("setup", "--yes")

    assert credentials(egress) == {}
    assert "that git does not track" in egress("protect", "ACME_KEY", API, code=1).stderr


def test_a_key_beside_a_base_url_is_not_bound_to_the_vendor(egress, project):
    project.write({".env": f"OPENAI_API_KEY={OTHER_KEY}\nOPENAI_BASE_URL=https://{API}/v1\n"})

    assert "protect OPENAI_API_KEY HOST" in egress("setup", "--yes").stdout
    assert credentials(egress) == {}
    assert "sets OPENAI_BASE_URL too" in egress("protect", "OPENAI_API_KEY", code=2).stderr
    egress("protect", "OPENAI_API_KEY", API)
