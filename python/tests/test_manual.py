"""The manual's examples, the notebook, the stubs and the docstrings."""

import doctest
import inspect
import re
import subprocess
import sys

import nbformat
import pytest
from conftest import ROOT
from nbclient import NotebookClient

import atomese

EXAMPLE = re.compile(r"```python\n(.*?)```\n```text\n(.*?)```", re.S)


@pytest.mark.parametrize("page", ["README.md", "docs/python.md", "docs/python-opencog.md"])
def test_examples_print_what_the_page_says(run, page):
    text = (ROOT / page).read_text()
    examples = EXAMPLE.findall(text)
    assert 0 < len(examples) == text.count("```python")
    printed = run("print(end='\\0')\n".join(code for code, _ in examples))
    assert printed.split("\0") == [expected for _, expected in examples]


def test_the_notebook(tmp_path):
    """It needs the Gene Ontology, which `scripts/test` gets."""
    notebook = nbformat.read(ROOT / "examples/gene-ontology.ipynb", as_version=4)
    slow = """db.run_scheme('(use-modules (atomese learn)) (usleep 600000) (show-progress "<b>" 1 4)')"""
    watched = """from IPython import get_ipython
shown = []
get_ipython().display_pub.register_hook(lambda message: shown.append(message["content"]["data"]) or message)"""
    notebook.cells += [nbformat.v4.new_code_cell(f"{watched}\n{slow}\nprint([data['text/html'] for data in shown])")]
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": tmp_path}}).execute()

    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    kinds = [kind for output in outputs for kind in output.get("data", {})]
    assert (kinds.count("image/svg+xml"), kinds.count("image/png")) == (2, 1)
    tables = [output.data["text/html"] for output in outputs if output.output_type == "execute_result" and "text/html" in output.data]
    assert "programmed cell death" in tables[2]
    assert re.search("<td>(.*?)</td>", tables[-1])[1] == "neuron apoptotic process"
    assert outputs[-1].text == """['<progress value="1" max="4"></progress> &lt;b&gt;: 1 of 4', '']\n"""


def test_the_stub_matches_the_native_module(tmp_path):
    (tmp_path / "mypy.ini").write_text("[mypy]\nignore_missing_imports = True")
    # Before Python 3.12, the buffer protocol has no method.
    (tmp_path / "allowed").write_text("atomese._native.Bytes.__buffer__\natomese._native.__all__")
    options = ["--mypy-config-file", "mypy.ini", "--allowlist", "allowed", "--ignore-unused-allowlist"]
    done = subprocess.run(
        [sys.executable, "-m", "mypy.stubtest", *options, "atomese._native"], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout


def test_everything_public_has_a_docstring():
    undocumented = []
    for name in atomese.__all__:
        thing = getattr(atomese, name)
        members = inspect.getmembers(thing) if inspect.isclass(thing) and not issubclass(thing, BaseException | tuple) else []
        for own, member in [("", thing), *members]:
            if not own.startswith("_") and not inspect.getdoc(member):
                undocumented.append(f"{name}.{own}")
    assert not undocumented
    assert doctest.testmod(atomese) == (0, 4)
