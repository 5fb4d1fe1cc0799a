"""Executes the notebooks with `SHORT = True`, and checks their sources."""

import re
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError

NOTEBOOK_DIRECTORY = Path(__file__).parents[1] / "notebooks"
FIGURE_COUNTS = {"1_quick_start": 0, "2_inside_the_models": 4, "3_a_new_model": 0}


def read_notebook(name):
    return nbformat.read(NOTEBOOK_DIRECTORY / f"{name}.ipynb", as_version=4)


def read_code_cells(name):
    return [cell for cell in read_notebook(name).cells if cell.cell_type == "code"]


def execute_notebook(notebook, parameters, working_directory):
    (cell,) = (cell for cell in notebook.cells if "parameters" in cell.metadata.get("tags", ()))
    cell.source += f"\n{parameters}"
    NotebookClient(notebook, timeout=900).execute(cwd=str(working_directory))
    return [output for cell in notebook.cells for output in cell.get("outputs", ())]


@pytest.fixture(scope="module")
def working_directory(tmp_path_factory):
    """Shared by all notebooks, as on Drive, so that the second one reuses the run of the first."""
    return tmp_path_factory.mktemp("notebooks")


@pytest.mark.slow
@pytest.mark.parametrize("name", FIGURE_COUNTS)
@pytest.mark.extended
def test_notebook_runs(name, toy_corpus, working_directory):
    parameters = f"SHORT, DATA, SETTINGS = True, {str(toy_corpus.data)!r}, dict(min_conversation_count=1)"
    outputs = execute_notebook(read_notebook(name), parameters, working_directory)
    assert re.search(r"^  \d\.\d\d  \w", "".join(output.get("text", "") for output in outputs), re.MULTILINE)
    assert sum("image/png" in output.get("data", ()) for output in outputs) == FIGURE_COUNTS[name]


@pytest.mark.parametrize("name", [file.stem for file in sorted(NOTEBOOK_DIRECTORY.glob("*.ipynb"))])
def test_notebook_has_the_common_setup_and_no_outputs_or_private_names(name):
    cells, expected_cells = read_code_cells(name), read_code_cells("1_quick_start")
    assert name in FIGURE_COUNTS
    assert not any(cell.outputs or cell.execution_count for cell in cells)
    assert not re.findall(r"(?:\.|import )_(?!replace\b)\w+", "\n".join(cell.source for cell in cells))
    assert [cell.source for cell in cells[:3]] == [cell.source for cell in expected_cells[:3]]


@pytest.mark.slow
def test_setup_rejects_a_bare_package_name(working_directory):
    not_installed = "import sys; sys.modules['latent_chat'] = None; get_ipython().run_line_magic = print"
    with pytest.raises(CellExecutionError, match="SOURCE is 'latent-chat'"):
        execute_notebook(read_notebook("1_quick_start"), f"SOURCE = 'latent-chat'; {not_installed}", working_directory)
