"""What the cloud backends do beyond the contract of test_backends.py."""

import os
import signal
import sys

import pytest

from harness.backends import Bwrap, on
from harness.clouds import CLOUDS, LOGIN
from harness.launcher import CALL, NAMED, listed, refusal
from harness.processes import family_of, visible_text
from harness.upstream import API
from harness.waiting import wait_for

pytestmark = pytest.mark.heavy


def states(cloud) -> list[str]:
    return [machine["state"] for machine in cloud.machines]


@on(*CLOUDS)
def test_it_is_made_as_hermes_settings_say_and_never_gets_the_vendors_login(egress, backend):
    images = dict.fromkeys(["modal_image", "daytona_image", "vercel_image"], "registry.test/work:1")
    sizes = {"container_cpu": 2, "container_memory": 4096, "max_lifetime": "20m"}
    egress.configure(sandbox={**backend.settings, **images, **sizes})

    seen = backend.run("env; cat /proc/*/environ /proc/*/cmdline; true").stdout

    (machine,) = backend.machines
    assert "registry.test/work:1" in machine["image"]
    asked = [machine[key] for key in ("is_blocked", "cores", "memory_mb", "seconds", "state")]
    assert asked == [True, 2, 4096, 1200, "gone"]
    assert "hegress" in seen
    assert LOGIN not in seen


@on(*CLOUDS)
def test_the_command_does_not_run_where_the_network_is_open(backend):
    backend.suffer("open network")

    result = backend.run("echo ran", code=125)

    assert backend.settings["network_probes"][0] in result.stderr
    assert result.stdout == ""
    assert backend.leftovers() == []


@on(*CLOUDS)
def test_a_missing_sdk_or_login_is_125_with_the_remedy(egress, backend):
    (name,) = (name for name, value in backend.variables.items() if value == LOGIN)
    assert "wrong login" in backend.run("true", env={name: "other"}, code=125).stderr
    for variable in (name, "MODAL_TOKEN_ID"):
        egress.environment.pop(variable, None)
    assert name in refusal(backend)

    egress.configure(sandbox={"python": sys.executable})
    assert f"{sys.executable} -m pip install '" in refusal(backend)
    assert "pip install" in refusal(backend, NAMED)
    assert listed(egress) == {}
    assert backend.machines == []


@on("daytona", "vercel_sandbox")
def test_a_gap_in_the_output_is_a_failure(backend):
    backend.suffer("gap")

    result = backend.run("seq 1000000", code=125)

    assert "output was lost or changed" in result.stderr
    assert "".join(f"{number}\n" for number in range(1, 1000001)).startswith(result.stdout)
    assert backend.leftovers() == []


@on("daytona")
def test_a_log_stream_that_is_cut_is_taken_up_again(backend):
    backend.suffer("cut streams")

    assert backend.run("seq 100000").stdout.split() == [str(n) for n in range(1, 100001)]


@on(*CLOUDS)
def test_a_name_keeps_its_files_until_it_is_purged(egress, backend):
    shell = backend.shell(NAMED)
    shell(f"{CALL} && echo kept >~/note")
    assert listed(egress)["dev"]["state"] == "running"
    assert "one at a time" in refusal(backend, NAMED)
    assert shell.leave() == 0
    assert "running" not in states(backend)
    assert listed(egress)["dev"]["state"] == "stopped"

    assert backend.run(f"cat ~/note; {CALL} >/dev/null", NAMED).stdout == "kept\n"
    assert "--purge removes them" in egress("sandbox", "rm", "dev").stdout
    assert "has files on" in refusal(Bwrap(egress), NAMED)
    egress.program[:0] = ["unshare", "-ru", "sh", "-c", 'hostname renamed && exec "$@"', "sh"]
    assert backend.run("cat ~/note", NAMED).stdout == "kept\n"
    egress("sandbox", "rm", "--purge", "dev")

    assert listed(egress) == {}
    assert backend.leftovers() + list(egress.state.glob("data/*")) == []


@on(*CLOUDS)
def test_stop_ends_a_named_one_whose_adapter_was_killed(egress, backend):
    shell = backend.shell(NAMED)
    shell("echo kept >~/note")
    family = family_of(shell.process.pid)
    (adapter,) = (pid for pid in family if "/cloud\0" in visible_text(pid, "cmdline"))

    os.kill(adapter, signal.SIGKILL)
    assert shell.wait() == 125
    assert states(backend) == ["running"]
    egress("sandbox", "stop", "dev")

    assert "running" not in states(backend)
    assert backend.run("cat ~/note", NAMED).stdout == "kept\n"


@on(*CLOUDS)
def test_an_interruption_as_it_starts_leaves_no_sandbox(egress, backend):
    run = egress.spawn(*backend.arguments("sleep", "60"))
    wait_for("the sandbox", lambda: backend.machines)

    run.process.send_signal(signal.SIGINT)

    assert run.wait() != 0
    assert states(backend) == ["gone"]


@on("daytona")
def test_a_token_for_the_vendor_is_given_only_when_it_is_named(egress, backend):
    egress.write_keys(DAYTONA_API_KEY=LOGIN)
    egress.configure(credentials={"DAYTONA_API_KEY": {"hosts": [API]}}, sandbox=backend.settings)

    unasked = backend.run("echo ${DAYTONA_API_KEY-none}")

    assert (unasked.stdout, "is left out" in unasked.stderr) == ("none\n", True)
    assert "hegress" in backend.run("echo $DAYTONA_API_KEY", ["--only", "DAYTONA_API_KEY"]).stdout
