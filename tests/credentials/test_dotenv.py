"""Keys are read from Hermes' .env as Hermes reads them."""

import random
import re

import pytest

from harness.egress import ACME
from harness.hermes_python import ask_hermes
from harness.keys import ACME_KEY, OTHER_KEY, bearer
from harness.upstream import API

SPELLINGS = {
    "a BOM": f"\ufeffACME_KEY={ACME_KEY}\n".encode(),
    "CRLF": f"A=1\r\nACME_KEY={ACME_KEY}\r\n".encode(),
    "UTF-16": f"ACME_KEY={ACME_KEY}\r\n".encode("utf-16"),
    "big-endian UTF-16": f"\ufeffACME_KEY={ACME_KEY}\n".encode("utf-16-be"),
    "export and spaces": f"  export ACME_KEY = {ACME_KEY}".encode(),
    "single quotes": f"ACME_KEY='{ACME_KEY}' # mine\n".encode(),
    "double quotes": f'ACME_KEY="{ACME_KEY}"\n'.encode(),
    "a trailing comment": f"ACME_KEY={ACME_KEY} # mine\n".encode(),
    "no-break spaces": f"\u00a0ACME_KEY\u00a0=\u00a0{ACME_KEY}\u00a0# mine\n".encode(),
    "a bare name": f"B\nACME_KEY={ACME_KEY}${{B:-x}}\n".encode(),
    "a duplicate": f"ACME_KEY=old\nACME_KEY={ACME_KEY}\n".encode(),
    "bad lines": f"what is this\n=\nACME_KEY={ACME_KEY}\n".encode(),
    "a value of several lines": f'ACME_KEY={ACME_KEY}\nNOTE="a\nACME_KEY=inside\n"\n'.encode(),
    "expansion": f"START={ACME_KEY[:20]}\nACME_KEY=${{START}}${{END:-{ACME_KEY[20:]}}}".encode(),
}

UNUSABLE = {
    "missing": "",
    "empty": "ACME_KEY=\n",
    "a line break": f'ACME_KEY="{ACME_KEY}\\r\\nX-Injected: 1"\n',
    "longer than 16 KiB": f"ACME_KEY={ACME_KEY * 400}\n",
}


def key_in_use(egress, upstream) -> str:
    proxy = egress.proxy()
    assert proxy.get(f"https://{API}/", bearer(proxy.tokens["ACME_KEY"])).status == 200
    return upstream.last_key


@pytest.fixture(autouse=True)
def _one_credential(egress):
    egress.configure(credentials={"ACME_KEY": ACME})


def test_every_spelling_gives_the_same_key_as_a_clean_file(egress, upstream):
    egress("start", env={"ACME_KEY": OTHER_KEY})

    for spelling, content in SPELLINGS.items():
        egress.dotenv.write_bytes(content)
        egress("reload")
        assert key_in_use(egress, upstream) == ACME_KEY, spelling


def test_the_file_overrides_the_shell_which_serves_when_the_file_has_no_key(egress, upstream):
    egress.write_keys(ACME_KEY=ACME_KEY)
    egress("start", env={"ACME_KEY": OTHER_KEY})
    assert key_in_use(egress, upstream) == ACME_KEY

    egress.write_keys()
    egress("reload")
    assert key_in_use(egress, upstream) == OTHER_KEY


@pytest.mark.parametrize("fault", UNUSABLE)
def test_an_unusable_key_stops_the_start_by_name(egress, fault):
    egress.dotenv.write_text(UNUSABLE[fault])
    before = egress.snapshot()

    done = egress("start", code=None)

    assert done.returncode in {1, 2}
    assert "ACME_KEY" in done.stderr
    assert egress.snapshot() == before


def test_a_file_beyond_1_mib_is_refused_by_name(egress):
    egress.dotenv.write_text(f"ACME_KEY={ACME_KEY}\n" + "# padding\n" * 110_000)
    before = egress.snapshot()

    for command in ("setup", "start"):
        done = egress(command, code=None)
        assert done.returncode in {1, 2}
        assert ".env" in done.stderr
    assert egress.snapshot() == before


BLANKS = ["", "", "", " ", "\t", "\f", "\x1c", "\x85", "\u00a0", "\u2003", "\u2028", "\u3000"]
NAMES = ["A", "B", "C", "FROM_SHELL", "'A'", "'B", "export", "\u200bA", "", "#A"]
PIECES = ["v", "w", "\u00e9", "'", '"', "\\", "\\\\", "\\n", "#", "=", "$", "}", "\n", "\u200b"]
PIECES += ["${A}", "${B:-x}", "${FROM_SHELL:-y}", "${C:z}", "${", *BLANKS]

LOAD_EACH = """
import io, logging, os, dotenv
logging.disable()
answer = []
for text in question["files"]:
    os.environ.clear()
    os.environ.update(question["shell"])
    dotenv.load_dotenv(stream=io.StringIO(text), override=True)
    answer.append(dict(os.environ))
"""


def random_line(dice: random.Random, number: int) -> str:
    def blank() -> str:
        return dice.choice(BLANKS)

    name = dice.choice([dice.choice(NAMES), f"N{number}"])
    quote = dice.choice(["", "", "'", '"'])
    value = dice.choice(["v", "${A}", "${B:-x}"]) + "".join(
        dice.choices(PIECES, k=dice.randrange(5))
    )
    binding = dice.choice(["", *[f"={blank()}{quote}{value}{quote}"] * 4])
    export = dice.choice(["", "", f"export{blank()}"])
    return f"{blank()}{export}{name}{blank()}{binding}{blank()}{dice.choice(['', '', '# note'])}\n"


def random_file(seed: int) -> str:
    dice = random.Random(seed)
    text = "".join(random_line(dice, number) for number in range(40))
    # `K= # note` is the one line that we read differently on purpose.
    return re.sub(r"=[^\S\n]+#", "=#", text)


def test_random_files_set_what_python_dotenv_sets(egress):
    """A key's command is given every variable, so this one copies its environment to a file."""
    seen = egress.home / "environment"
    source = {"command": ["cp", "/proc/self/environ", str(seen)]}
    egress.configure(credentials={"ACME_KEY": ACME | {"source": source, "optional": True}})
    shell = egress.environment | {"FROM_SHELL": "shell"}
    files = [random_file(seed) for seed in range(25)]

    for text, wanted in zip(files, ask_hermes(LOAD_EACH, files=files, shell=shell), strict=True):
        egress.dotenv.write_text(text)
        seen.unlink(missing_ok=True)
        egress("setup", env=shell)
        entries = set(seen.read_bytes().decode().split("\0")[:-1])
        assert entries == {f"{name}={value}" for name, value in wanted.items()}, text


@pytest.mark.parametrize(
    ("name", "character"),
    [("\u200bGROQ_API_KEY", "a zero-width space (U+200B)"), ("GROQ_API_KEY\ufeff", "(U+FEFF)")],
)
def test_a_stray_character_in_a_name_is_named(egress, name, character):
    egress.write_keys(ACME_KEY=ACME_KEY, **{name: OTHER_KEY})

    assert character in egress("setup").stdout
    assert character in egress("setup", "--only", "GROQ_API_KEY", code=1).stderr
    assert character in egress("protect", "GROQ_API_KEY", code=1).stderr
