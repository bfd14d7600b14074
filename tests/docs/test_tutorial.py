import doctest
import re
import shlex
import shutil
from pathlib import Path

import pytest

PAGE = (Path(__file__).parents[2] / "docs/tutorial.md").read_text("utf-8")


@pytest.mark.slow
def test_each_command_prints_what_the_page_shows(run, story, write, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(story, tmp_path, dirs_exist_ok=True))
    status, commands = None, []
    for kind, name, body in re.findall(r"(?s)```(\w+) ?(\S*)\n(.*?)```", PAGE):
        if name:
            write(name, body)
        for step in re.split(r"(?m)^\$ ", body)[1:] if kind == "console" else ():
            command, _, shown = step.partition("\n")
            if command == "echo $?":
                printed = f"{status}\n"
            else:
                status, printed, _ = run(*shlex.split(command)[1:])
            wanted = shown.replace("...\n", "...")
            assert doctest.OutputChecker().check_output(wanted, printed, doctest.ELLIPSIS), printed
            commands.append(command)
    assert (len(commands), status) == (9, 0)
