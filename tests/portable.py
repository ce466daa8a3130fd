"""What only the build without Linux's own calls does. For `make test-portable`."""

from harness.backends import Backend, on
from harness.keys import ACME_KEY
from harness.launcher import CALL, refusal
from harness.neighbours import Neighbour


def test_status_says_which_confinement_is_missing(egress, proxy):
    status = egress("status").stdout

    assert "confined by nothing" in status
    assert status.count("it needs Linux") == 3


def test_a_backend_that_needs_linux_says_so(configured):
    assert "needs Linux" in refusal(Backend(configured, "--backend", "bwrap"))


def test_the_local_backend_is_served(egress, proxy):
    assert Neighbour(egress).is_served()


@on("docker")
def test_an_agent_works_in_a_container_over_the_stream_link(egress, backend, project, upstream):
    project.commit({"README": "one\n"})
    egress.configure(agents={"shell": {"command": ["sh", "-c"], "keys": ["ACME_KEY"]}})
    script = f"{CALL} && echo two >>README && ls /.hermes-egress"

    done = egress("agent", "shell", *backend.flags, "--", script)

    assert "link.sock" not in done.stdout
    assert upstream.last_key == ACME_KEY
    assert "+two" in egress("diff").stdout
