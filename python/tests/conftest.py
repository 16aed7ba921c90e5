import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import atomese

os.environ["ATOMESE_CACHE"] = "off"
ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture
def db():
    with atomese.open() as database:
        yield database


@pytest.fixture
def people(db):
    edges = {"a": ["ann", "ann", "bob", "cy"], "b": ["bob", "cy", "cy", "dee"], "years": [3, 1, 2, 7.5]}
    db.add_edges(edges, "a", "b", "knows")
    db.add_nodes({"name": ["ann", "bob", "cy"], "age": [30, 41, None], "town": ["Leek", "Hull", "Leek"]})
    return db


@pytest.fixture
def run(tmp_path):
    """Runs a program in a process of its own, and returns what it printed."""

    def run_program(code, status=0, **environment):
        (tmp_path / "program.py").write_text(textwrap.dedent(code))
        done = subprocess.run(
            [sys.executable, "program.py"],
            cwd=tmp_path,
            env=os.environ | environment,
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert done.returncode == status, done.stdout + done.stderr
        assert "panicked" not in done.stderr
        return done.stdout

    return run_program
