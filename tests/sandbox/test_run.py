"""`run` behaves as `docker run` does, and leaves nothing behind."""

import signal
import socket

import pytest

from harness.containers import docker
from harness.egress import DEFAULT_KEYS
from harness.keys import ACME_KEY, OPENROUTER_KEY, OTHER_KEY, make_key
from harness.processes import family_of
from harness.upstream import API, DENIED, DOCS
from harness.waiting import wait_for

CALL = f'curl -sS --fail https://{API}/ -H "Authorization: Bearer $ACME_KEY"'
LINGER = "echo ready; exec sleep 60"


class Local:
    """`run --backend local`, in the shape of the harness's Docker sandboxes."""

    def __init__(self, egress):
        self._egress = egress

    def arguments(self, *command, flags=()):
        return ["run", "--backend", "local", *flags, "--", *command]

    def run(self, script, flags=(), **options):
        return self._egress(*self.arguments("sh", "-c", script, flags=flags), **options)

    def leftovers(self):
        return [*self._egress.state.glob("sandboxes/*"), *self._egress.status()["sandboxes"]]


@pytest.fixture
def local(configured):
    return Local(configured)


@pytest.fixture(params=["docker", "local"])
def backend(request, configured):
    return request.getfixturevalue("sandboxes" if request.param == "docker" else "local")


def test_streams_folder_and_exit_code_are_the_commands(backend):
    done = backend.run("pwd; cat; echo oops >&2; exit 7", ["-w", "/tmp"], stdin="in\0put", code=7)

    assert done.stdout == "/tmp\nin\0put"
    assert "oops\n" in done.stderr
    assert backend.leftovers() == []


def test_arguments_arrive_untouched(egress, backend):
    arguments = ["two words", "$HOME", "", "--image", "*"]

    done = egress(*backend.arguments("sh", "-c", 'printf "[%s]" "$@"', "sh", *arguments))

    assert done.stdout == "".join(f"[{argument}]" for argument in arguments)


def test_a_command_that_does_not_exist_exits_127(egress, backend):
    assert "no-such-program" in egress(*backend.arguments("no-such-program"), code=127).stderr
    assert backend.leftovers() == []


def test_the_key_is_swapped_in_and_denied_hosts_are_listed_at_exit(backend, upstream):
    script = f"{CALL}; curl -s https://{DENIED}/a https://{DENIED}/b; echo finished >&2"

    done = backend.run(script)

    before, _, after = done.stderr.partition("finished\n")
    assert upstream.last_key == ACME_KEY
    assert "ACME_KEY" in before
    assert DENIED in after
    assert API not in after


@pytest.mark.parametrize("name", ["TERM", "INT", "HUP"])
def test_a_signal_reaches_the_command(egress, backend, name):
    script = f"trap 'echo caught; exit 9' {name}; echo ready; while :; do sleep 0.05; done"
    run = egress.spawn(*backend.arguments("sh", "-c", script))
    run.expect("ready")

    run.process.send_signal(signal.Signals[f"SIG{name}"])

    run.expect("caught")
    assert run.wait() == 9
    assert backend.leftovers() == []


def test_on_a_terminal_the_command_has_one_that_follows_its_size(egress, backend):
    script = (
        'until [ "$(stty size)" = "24 200" ]; do sleep 0.05; done; echo ready; read name; '
        'until [ "$(stty size)" = "30 90" ]; do sleep 0.05; done; echo "hello $name"'
    )
    terminal = egress.on_terminal(*backend.arguments("sh", "-c", script))

    terminal.answer("ready", "you")
    terminal.resize(30, 90)

    terminal.expect("hello you")
    assert terminal.wait() == 0
    assert terminal.echoes


def test_ctrl_c_ends_the_command_and_leaves_nothing(egress, backend):
    terminal = egress.on_terminal(*backend.arguments("sh", "-c", LINGER))
    terminal.expect("ready")

    terminal.type("\x03")

    assert terminal.wait() == 130
    assert backend.leftovers() == []


def test_nothing_is_left_after_run_is_killed(egress, backend):
    run = egress.spawn(*backend.arguments("sh", "-c", LINGER))
    run.expect("ready")

    run.process.kill()

    assert run.wait() == -signal.SIGKILL
    wait_for("the clean-up", lambda: backend.leftovers() == [])


def test_the_images_entrypoint_and_default_command_are_used(configured, sandboxes):
    container = docker("create", sandboxes.image, "sh").strip()
    changes = ['--change=ENTRYPOINT ["sh", "-c", "echo entered $0"]', '--change=CMD ["default"]']
    sandboxes.image = docker("commit", *changes, container).strip()
    docker("rm", container)
    try:
        assert configured(*sandboxes.arguments("given")).stdout == "entered given\n"
        assert configured(*sandboxes.arguments()).stdout == "entered default\n"
    finally:
        docker("rmi", "--force", sandboxes.image)


def test_an_image_that_cannot_be_had_is_125(configured, sandboxes):
    sandboxes.image = "Not An Image"  # malformed, so that the engine asks no registry

    assert sandboxes.image in sandboxes.run("true", code=125).stderr
    assert sandboxes.leftovers() == []


def test_without_an_engine_it_fails_and_never_falls_back_to_local(configured):
    no_engine = {"DOCKER_HOST": f"unix://{configured.home}/no-engine.sock"}

    done = configured("run", "--", "sh", "-c", "echo ran", env=no_engine, code=125)

    assert "docker" in done.stderr.lower()
    assert done.stdout == ""
    assert list(configured.state.glob("sandboxes/*")) == []


@pytest.mark.parametrize(
    "flags", ["--backend qemu", "--backend local --nope", "--backend local -e =1"]
)
def test_a_wrong_flag_is_125_and_runs_nothing(configured, flags):
    done = configured("run", *flags.split(), "--", "sh", "-c", "echo ran", code=125)

    assert done.stdout == ""
    assert done.stderr != ""


def test_local_says_that_it_does_not_isolate_and_hands_out_no_key(local):
    done = local.run("env", env=DEFAULT_KEYS | {"COPY": f"--key={ACME_KEY}"})

    assert "isolat" in done.stderr
    assert "\nACME_KEY=hegress" in "\n" + done.stdout
    assert ACME_KEY not in done.stdout


def test_the_config_can_choose_the_backend(configured):
    configured.configure(sandbox={"backend": "local"})

    assert "isolat" in configured("run", "true").stderr


def test_a_taken_port_does_not_stop_it(configured, local):
    with socket.create_server(("127.0.0.1", 0)) as other:
        configured.configure(listen="{}:{}".format(*other.getsockname()))

        assert "hello" in local.run(f"curl -sS https://{DOCS}/").stdout


def test_it_sets_up_and_starts_the_daemon_where_needed(egress, network):
    done = Local(egress).run("echo $OPENROUTER_API_KEY", env={"OPENROUTER_API_KEY": OPENROUTER_KEY})

    assert done.stdout.startswith("sk-or-v1-hegress")
    assert done.stdout.count("\n") == 1
    assert egress.status()["running"] is True


def test_a_shell_whose_key_differs_is_told_which_is_used(local, upstream):
    same = local.run(CALL, env={"ACME_KEY": ACME_KEY}).stderr
    different = local.run(CALL, env={"ACME_KEY": OTHER_KEY}).stderr

    assert upstream.last_key == ACME_KEY
    assert "differ" not in same
    assert any("ACME_KEY" in line and ".env" in line for line in different.splitlines())
    assert "differ" in different


def test_a_key_inside_a_value_is_refused_whatever_the_variables_name(local):
    value = "Bearer " + make_key("unprotected", "sk-ant-api03-")

    done = local.run("echo ran", ["-e", f"X={value}"], code=125)

    assert "--expose X" in done.stderr
    assert done.stdout == ""


def test_it_works_while_a_restart_waits_for_an_exchange(egress, proxy, local, upstream):
    idle, busy = proxy.tunnel(API), proxy.tunnel(API)
    assert idle.get().status == 200
    busy.send_request("GET", "/held")
    call = upstream.take()
    restart = egress.spawn("restart")
    assert idle.read_to_end() == b""

    run = egress.spawn(*local.arguments("sh", "-c", CALL))
    wait_for("run to ask for the daemon", lambda: len(family_of(run.process.pid)) > 1 or run.errors)
    call.reply()

    assert (restart.wait(), run.wait()) == (0, 0), run.transcript
    assert upstream.last_key == ACME_KEY


def test_stop_names_a_running_sandbox_whose_denied_hosts_outlast_it(egress, local):
    script = f"curl -s https://{DENIED}/; echo asked; read line; {CALL}"
    run = egress.spawn(*local.arguments("sh", "-c", script))
    run.expect("asked")
    (sandbox,) = egress.status()["sandboxes"]
    egress.audit(1)

    assert f"{sandbox['name']} is still running" in egress("stop").stdout
    egress("start")
    run.type("\n")

    assert run.wait() == 0
    assert DENIED in run.errors
