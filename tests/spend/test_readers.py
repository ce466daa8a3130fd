"""The streaming readers of JSON and of events, against Python's, at every split of the input."""

import json
import random
import re
import subprocess

import pytest

from harness.egress import BINARY, REPOSITORY, is_sanitized
from harness.preload import PROGRAMS

OBJECT, ARRAY, END, STRING, NUMBER, TRUE, FALSE, NULL = range(8)
LETTERS = 'ab_ .[]"\\/\n\t\x00\x7f\u00e9\u20ac\U0001f600'
NOISE = [*'{}[]",:\\ \n\t\x0b\x00-+.eE01u/', "true", "null", "NaN", "\\u00", "\\ud83d", "\ufeff"]


class Number(str):
    pass


class Members(list):
    pass


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    program = tmp_path_factory.mktemp("readers") / "read_json"
    flags = ["-D_GNU_SOURCE", f"-I{REPOSITORY}", *["-fsanitize=address,undefined"] * is_sanitized()]
    parts = [PROGRAMS / "read_json.c", BINARY.parent / "libegress.a"]
    libraries = ["-lsodium", "-lcrypto", "-lcjson", "-levent_core"]
    subprocess.run(["cc", *flags, "-o", program, *parts, *libraries], check=True)

    def accounts(kind: str, inputs: list[str]) -> list[str]:
        lines = "".join(each.encode().hex() + "\n" for each in inputs)
        return subprocess.check_output([program, kind], input=lines, text=True).splitlines()

    return accounts


def random_value(dice: random.Random, depth: int = 0):
    def text():
        return "".join(dice.choices(LETTERS, k=dice.randrange(6)))

    makers = [text, lambda: dice.choice([True, False, None, 0, -7, 2**70, 1.5e-30, -0.0])]
    if depth < 4:
        makers.append(lambda: [random_value(dice, depth + 1) for _ in range(dice.randrange(4))])
        makers.append(lambda: {text(): random_value(dice, depth + 1) for _ in range(3)})
    return dice.choice(makers[-2:] if depth == 0 else makers)()


def random_document(dice: random.Random) -> str:
    style = {"ensure_ascii": dice.random() < 0.5, "indent": dice.choice([None, 1, "\t"])}
    text = json.dumps(random_value(dice), **style)
    for _ in range(dice.choice([0, 1, 1, 2])):
        at = dice.randrange(len(text) + 1)
        text = text[:at] + dice.choice(["", *NOISE]) + text[at + dice.randrange(2) :]
    return text


def walk(value, path: bytes, depth: int = 0):
    def item(kind: int, text: str = "") -> str:
        return f"{kind},{path.hex()},{text.encode(errors='surrogatepass').hex()} "

    if isinstance(value, list):
        yield item(OBJECT if isinstance(value, Members) else ARRAY)
        for each in value:
            if isinstance(value, Members):
                key = re.sub(rb"[][.\x80-\xff]", b"?", each[0].encode(errors="surrogatepass"))
                yield from walk(each[1], path + b"." * bool(depth) + (key or b"?"), depth + 1)
            else:
                yield from walk(each, path + b"[]", depth + 1)
        yield item(END)
    elif isinstance(value, str):
        yield item(NUMBER if isinstance(value, Number) else STRING, value)
    else:
        yield item({True: TRUE, False: FALSE, None: NULL}[value])


def pythons_account(text: str) -> str:
    hooks = {"parse_int": Number, "parse_float": Number, "parse_constant": int}
    try:
        return "".join(walk(json.loads(text, object_pairs_hook=Members, **hooks), b""))
    except ValueError:
        return ""


def test_json_is_read_as_python_reads_it(read):
    dice = random.Random(1)
    documents = [random_document(dice) for _ in range(3000)]

    accounts = read("json", documents)

    for document, account in zip(documents, accounts, strict=True):
        assert account == pythons_account(document), document
    assert 1000 < accounts.count("") < 2000


def data_of_events(text: str) -> list[bytes]:
    """As the HTML standard has it, for a stream that ends with a blank line."""
    events, data = [], []
    for line in re.split("\r\n|\r|\n", text)[:-1]:
        name, _, value = line.partition(":")
        if name == "data":
            data.append(value.removeprefix(" "))
        elif not line:
            events.append("\n".join(data).encode())
            data = []
    return events


def test_events_are_read_as_the_standard_says(read):
    dice = random.Random(2)
    words = ["data", "data:", "data: ", "dat", "event:", ":", " ", "{}", "\n", "\n", "\r", "\r\n"]
    streams = ["".join(dice.choices(words, k=25)) + "\n\n\n" for _ in range(3000)]

    for stream, account in zip(streams, read("events", streams), strict=True):
        assert list(map(bytes.fromhex, account.split(";")[:-1])) == data_of_events(stream), stream
