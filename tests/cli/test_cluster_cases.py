"""The text cases, imported into a store on ClickHouse, give what they give in a folder."""

from pathlib import Path

import pytest
from support import run, shown
from test_cases import CASES, COMMANDS, expand, sections_of

pytestmark = pytest.mark.embedded_only
FOR_BOTH = ("--config", "--tz")
FOR_QUESTION = ("--by", "--from", "--to", "--where", "--rate", "--register", "--parameters")


def split(arguments):
    """Into those of the import, and those of the question."""
    importing, asking = [], []
    words = iter(arguments)
    for word in words:
        if word in FOR_BOTH + FOR_QUESTION:
            asking += [word, next(words)]
            importing += asking[-2:] * (word in FOR_BOTH)
        else:
            importing.append(word)
    return importing, asking


@pytest.mark.parametrize(
    "case", sorted(CASES.rglob("*.txt")), ids=lambda path: str(path.relative_to(CASES))
)
def test_case(case, shards, monkeypatch):
    Path("inputs").mkdir()
    monkeypatch.chdir("inputs")
    for number, (name, arguments, lines) in enumerate(sections_of(case.read_text())):
        if name not in COMMANDS:
            Path(name).write_text("".join(f"{one}\n" for line in lines for one in expand(line)))
        elif name != "refuses":
            job = arguments[: name == "job"]
            importing, asking = split(arguments[len(job) :])
            answers = []
            for place in (f"../store{number}", shards.new_store()):
                run("import", *importing, *["--job", *job] * len(job), "--store", place)
                answers.append(shown(name, *job, *asking, "--store", place))
            assert answers[0] == answers[1], arguments
