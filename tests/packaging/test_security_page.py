"""SECURITY.md cites tests as its evidence, so they have to exist."""

import re

from harness.egress import REPOSITORY

PAGE = (REPOSITORY / "SECURITY.md").read_text()
CITATION = re.compile(r"(\S+)::(\w+)")


def exists(file: str, name: str) -> bool:
    path = REPOSITORY / file
    definition = rf"^def {name}\(" if path.suffix == ".py" else rf"^TEST\({name}\)"
    return path.is_file() and bool(re.search(definition, path.read_text(), re.MULTILINE))


def test_every_cited_test_exists():
    assert [cited for cited in CITATION.findall(PAGE) if not exists(*cited)] == []


def test_each_promise_cites_a_test():
    promises = [part for part in re.split(r"\n#+ ", PAGE) if re.match(r"\d+\. ", part)]

    assert [bool(CITATION.search(promise)) for promise in promises] == [True] * 11
