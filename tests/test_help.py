"""Help, the version and shell completion."""

import os
import re
import subprocess
import sys

import pytest

import edgeverify
from edgeverify.testing.door import COMMAND
from scenes import BEN, orl


def test_the_version(cli):
    ran = cli("--version")
    assert (ran.code, ran.out) == (0, f"edgeverify {edgeverify.__version__}\n")


def test_help_is_grouped_by_task_and_opens_with_the_main_job(cli):
    page = cli("--help").out
    commands = re.findall(r"^. ([a-z-]+) ", page[page.index("Start here") :], re.MULTILINE)
    assert commands[:2] == ["enroll", "check"] and page.index("People") < page.index("The door")
    assert (cli().code, cli().out.strip()) == (2, page.strip())
    assert "--liveness" in cli("check", "--help").out


@pytest.mark.parametrize(
    ("arguments", "loaded"), [(["list"], []), (["list", "--nonsense"], []), (["--help"], ["rich"])]
)
def test_helps_libraries_load_only_for_help(empty_home, arguments, loaded):
    code = (
        "import sys; from edgeverify.cli import run; run(sys.argv[1:]);"
        "print([name for name in ('rich', 'pydantic', 'click', 'numpy') if name in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", code, *arguments], text=True).endswith(f"{loaded}\n")


def complete(line, *arguments):
    words = {"COMP_WORDS": line, "COMP_CWORD": str(len(line.split()) - 1), "_EDGEVERIFY_COMPLETE": "complete_bash"}
    return subprocess.run([*COMMAND, *arguments], env=os.environ | words, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("line", "word"), [("edgeverify enr", "enroll"), ("edgeverify check --fmr x --live", "--liveness")]
)
def test_the_shell_completes_commands_and_options(empty_home, line, word):
    ran = complete(line)
    assert (ran.returncode, ran.stdout.split()) == (0, [word])


def test_completion_is_no_way_for_a_check_to_exit_0(home):
    assert complete("edgeverify enr", "check", "ana", orl(BEN)).returncode == 6


def test_wrong_usage_is_one_line(cli):
    assert cli("card", "add").refused(2, "NAME", "edgeverify card add --help")
    assert cli("check", "--fmr", "high").refused(2, "--fmr: fmr can't be 'high'")
