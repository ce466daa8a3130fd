"""What `run` advises for a secret that is not protected. Each test does as it is told."""

import re
import shlex
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml

from harness.egress import DEFAULT_KEYS
from harness.hermes import Wrapper
from harness.keys import OTHER_KEY, basic, make_key
from harness.launcher import port_of, refusal
from harness.upstream import API, DOCS
from harness.waiting import PATIENCE

pytestmark = pytest.mark.launching

DATABASE = "db.acme.test"
SEND_URL = 'echo "$DATABASE_URL" | curl -sS "telnet://{}"'


def advised_flags(said: str) -> list[str]:
    return [
        word for flag in re.findall(r"--(?:expose|host-port) [\w.]+", said) for word in flag.split()
    ]


def run_advised_command(egress, said: str, host: str = "") -> None:
    (command,) = re.findall(r"run `hermes-egress (.*?)`", said)
    egress(*shlex.split(command.replace("HOST", host)))


def advised_entries(said: str) -> list:
    return [yaml.safe_load(entry) for entry in re.findall(r"add `(.*?)` to", said)]


def received(listener: socket.socket, send) -> str:
    """The first line that a server gets while `send` runs."""

    def serve() -> str:
        with listener.accept()[0] as connection:
            connection.settimeout(PATIENCE)
            return connection.makefile().readline().strip()

    listener.settimeout(PATIENCE)
    with ThreadPoolExecutor(1) as server:
        line = server.submit(serve)
        send()
        return line.result()


def test_a_database_url_gets_to_its_server_through_a_tunnel(egress, launcher, port):
    url = f"postgres://u:p@{DATABASE}/x"
    egress.pins[DATABASE] = port.address
    flags = ["-e", f"DATABASE_URL={url}"]

    said = refusal(launcher, flags)
    assert "protect" not in said
    egress.configure(allow=advised_entries(said))
    run_advised_command(egress, said)

    def send():
        script, other = SEND_URL.format(f"{DATABASE}:5432"), {"DATABASE_URL": "the shell's own"}
        assert (
            "not passed on"
            not in launcher.run(script, flags + advised_flags(said), env=other).stderr
        )

    assert received(port.listener, send) == url


def test_a_database_on_this_machine_is_reached_by_its_port(launcher, port):
    target = f"localhost:{port_of(port)}"
    flags = ["-e", f"DATABASE_URL=mysql://u:p@{target}/x"]
    flags += advised_flags(refusal(launcher, flags))

    line = received(port.listener, lambda: launcher.run(SEND_URL.format(target), flags))
    assert line == f"mysql://u:p@{target}/x"


def test_a_database_at_an_address_is_given_a_name(egress, launcher):
    with socket.create_server(("127.0.0.2", 0)) as listener:
        number = listener.getsockname()[1]
        said = refusal(launcher, ["-e", f"DATABASE_URL=redis://:p@127.0.0.2:{number}"])
        route, tunnel = advised_entries(said)
        egress.configure(allow=[tunnel], upstream={"connect_to": route})
        run_advised_command(egress, said)
        url = f"redis://:p@{tunnel['host']}"
        flags = ["-e", f"DATABASE_URL={url}", *advised_flags(said)]

        assert (
            received(listener, lambda: launcher.run(SEND_URL.format(tunnel["host"]), flags)) == url
        )


def test_hermes_is_told_of_the_setting_and_not_of_a_flag_that_it_lacks(egress, launcher):
    wrapper = Wrapper(egress, launcher.image)
    call = ["run", "--rm", f"-eDATABASE_URL=postgres://u:p@{DATABASE}/x", wrapper.image, "env"]

    said = wrapper.refusal(*call)
    assert f"adding DATABASE_URL to sandbox.expose in {egress.config}" in said
    assert advised_flags(said) == []

    egress.configure(sandbox={"expose": ["DATABASE_URL"]})
    assert "DATABASE_URL=postgres://u:p@" in wrapper(*call).stdout


def test_the_advice_names_the_server_and_nothing_of_the_password(launcher):
    for value, server in {
        f"postgresql+asyncpg://u:{OTHER_KEY}@{DATABASE}/x": f"{DATABASE}:5432",
        f"jdbc:mysql://u:a@{OTHER_KEY}@{DATABASE}:7/x?ssl=1": f"{DATABASE}:7",
        f"amqps://u:a@{OTHER_KEY}?b@{DATABASE}": "HOST:PORT",
        f"mongodb+srv://u:{OTHER_KEY}@{DATABASE}": "HOST:PORT",
        f"unheard://u:{OTHER_KEY}@{DATABASE}": "HOST:PORT",
    }.items():
        said = refusal(launcher, ["-e", f"SERVER={value}"])
        assert advised_entries(said) == [{"host": server, "tunnel": True}]


GROQ_KEY = make_key("groq", "gsk_")


@pytest.mark.parametrize(
    ("value", "key", "call", "header"),
    [
        (f"https://me:{OTHER_KEY}@{DOCS}/", OTHER_KEY, '"$SERVICE"', basic("me", OTHER_KEY)),
        (
            f"Authorization: Bearer {GROQ_KEY}",
            GROQ_KEY,
            f'-H "$SERVICE" https://{DOCS}/',
            f"Bearer {GROQ_KEY}",
        ),
    ],
    ids=["password in a URL", "key in a header"],
)
def test_a_secret_among_other_text_is_protected_under_a_name_of_its_own(
    egress, launcher, upstream, value, key, call, header
):
    flags = ["-e", f"SERVICE={value}"]
    said = refusal(launcher, flags)

    name = re.search(rf"Add that to {egress.dotenv} as (\w+)", said).group(1)
    egress.write_keys(**DEFAULT_KEYS, **{name: key})
    run_advised_command(egress, said, DOCS)
    launcher.run(f"curl -sS --fail {call}", flags)

    assert upstream.requests[-1].header("Authorization") == header


def test_a_key_given_only_as_a_flag_is_first_put_where_protect_looks(egress, launcher, upstream):
    flags = ["-e", f"NOTES_TOKEN={OTHER_KEY}"]
    said = refusal(launcher, flags)
    assert f"add it to {egress.dotenv}" in said

    egress.write_keys(**DEFAULT_KEYS, NOTES_TOKEN=OTHER_KEY)
    assert "add it to" not in refusal(launcher, flags)
    run_advised_command(egress, said, API)
    launcher.run(f'curl -sS --fail https://{API}/ -H "Authorization: Bearer $NOTES_TOKEN"', flags)

    assert upstream.last_key == OTHER_KEY


def test_a_part_of_an_aws_key_is_protected_with_the_whole(egress, launcher):
    parts = {"AWS_ACCESS_KEY_ID": "AKIA" + "Z" * 16, "AWS_SECRET_ACCESS_KEY": OTHER_KEY}
    egress.write_keys(**DEFAULT_KEYS, **parts)
    flags = ["-e", f"AWS_SECRET_ACCESS_KEY={OTHER_KEY}"]

    run_advised_command(egress, refusal(launcher, flags), "s3.acme.test")

    assert "hegress" in launcher.run("echo $AWS_ACCESS_KEY_ID", flags).stdout.lower()


@pytest.mark.parametrize(
    ("entry", "more"),
    [
        ("SIGNING_KEY=-----BEGIN\nKEY-----", []),
        ("my.token=abc", []),
        ("NOTES_TOKEN=abc", ["--no-network"]),
        (f"SERVICE=https://me:pw@{DOCS}/", []),
        (f"SERVICE=http://me:a-long-password@{DOCS}/", []),
        (f"HOOK_SECRET=https://{DOCS}/hooks/abc", []),
    ],
    ids=["lines", "name", "air gap", "short password", "plain HTTP", "secret path"],
)
def test_what_no_token_can_stand_for_is_only_advised_to_be_exposed(egress, launcher, entry, more):
    flags = ["-e", entry, *more]
    said = refusal(launcher, flags)

    assert "protect" not in said
    assert entry in egress(*launcher.arguments("env", flags=flags + advised_flags(said))).stdout
