"""`make` on a machine whose only Python is too new. Scripts stand in for that Python and for uv."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

FIND_PYTHON = Path(__file__).parents[2] / "rigs" / "find-python"
UV = f"""case $2 in
install) [ "$ONLINE" ] && : >"$HOME/fetched" ;;
find) [ -e "$HOME/fetched" ] && echo {sys.executable} ;;
esac"""


@pytest.fixture
def find(tmp_path):
    for name, script in (("python3", "exit 1"), ("uv", UV)):
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    (tmp_path / "dirname").symlink_to(shutil.which("dirname"))

    def run(*named, online="yes"):
        env = {"PATH": str(tmp_path), "HOME": str(tmp_path), "ONLINE": online}
        return subprocess.run([FIND_PYTHON, *named], env=env, capture_output=True, text=True)

    return run


def test_uv_fetches_a_python_once(find):
    assert "uv could not fetch one" in find(online="").stderr
    assert find().stdout == find(online="").stdout == f"{sys.executable}\n"


def test_a_python_that_was_named_is_not_replaced(find):
    refused = find("python3")
    assert (refused.returncode, refused.stdout) == (1, "")
    assert "python3 is neither" in refused.stderr
