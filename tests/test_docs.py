"""The commands in the manual run as printed, and its links resolve."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from rsclass.cli import rsclass

ROOT = Path(__file__).parent.parent
PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").glob("*.md"))]


def extract_code_blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


@pytest.mark.skipif(not shutil.which("bash"), reason="the manual's commands are for bash")
@pytest.mark.parametrize(
    "page",
    [p for p in PAGES if extract_code_blocks(p, "sh") or extract_code_blocks(p, "python")],
    ids=lambda p: p.name,
)
def test_page_commands_run(page, tmp_path):
    shutil.copytree(ROOT / "sample_data", tmp_path / "sample_data")
    search_path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = os.environ | {"PATH": search_path}
    # run.py has already set up the environment that runs this test.
    shell = "".join(extract_code_blocks(page, "sh")).replace("python3 run.py test", "")
    shell = shell.replace("python3 run.py", "rsclass")
    commands = {
        "sh": ["bash", "-ec", shell],
        "python": [sys.executable, "-c", "".join(extract_code_blocks(page, "python"))],
    }
    in_page_order = dict.fromkeys(re.findall("^```(sh|python)$", page.read_text("utf-8"), re.M))
    for command in map(commands.get, in_page_order):
        result = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_resolve(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_reference_lists_every_option():
    reference = (ROOT / "docs" / "reference.md").read_text("utf-8")
    commands = [rsclass.get_command(None, name) for name in rsclass.list_commands(None)]
    flags = {option.opts[-1] for command in commands for option in command.params}
    documented_flags = set(re.findall(r"(?<![\w-])--?[a-z][a-z-]*", reference))
    assert {flag for flag in flags if flag.startswith("-")} - documented_flags == set()
