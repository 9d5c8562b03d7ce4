"""The installed kernel under Jupyter's own clients. `.ci/run` installs it first."""

import shutil
from pathlib import Path

import jupyter_kernel_test
import nbclient
import nbformat
import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"
NOTEBOOKS = [
    path for path in sorted(EXAMPLES.glob("*.ipynb")) if nbformat.read(path, 4).metadata.kernelspec.name == "dda"
]


class TestProtocol(jupyter_kernel_test.KernelTests):
    """dda has no streams, pager, cell value or clearing, so the tests of those are skipped."""

    kernel_name = "dda"
    language_name = "dda"
    file_extension = ".dda"
    completion_samples = [{"text": "classm", "matches": {"classmap"}}, {"text": "fit q", "matches": {"qda"}}]
    complete_code_samples = ["use iris", "for k in 1..2 { seed $k }"]
    incomplete_code_samples = ["for k in 1..2 {", "fit lda vars=[a,", "eval \\"]
    invalid_code_samples = ["fti lda", "fit lda )"]
    code_generate_error = "fit nothing"
    code_display_data = [{"code": "eval counts=[[3, 1], [1, 3]]", "mime": "text/html"}]
    code_inspect_sample = "classmap"

    def test_history(self):
        """The inherited test takes its cell from `code_execute_result`."""

        for request in ({"hist_access_type": "tail", "n": 1}, {"hist_access_type": "search", "pattern": "se?d*"}):
            reply = self.history_helper(["seed 7"], output=False, raw=True, **request)
            assert {entry[2] for entry in reply["content"]["history"]} == {"seed 7"}


def test_there_are_notebooks():
    assert len(NOTEBOOKS) >= 2


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_notebook_runs(path, tmp_path):
    shutil.copytree(EXAMPLES / "data", tmp_path / "data")
    notebook = nbclient.execute(nbformat.read(path, 4), cwd=tmp_path)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert any("image/png" in output.data for output in outputs)
