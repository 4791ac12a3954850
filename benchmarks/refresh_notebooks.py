"""Run notebooks and store their outputs: python benchmarks/refresh_notebooks.py [NAME or NUMBER ...]"""

import sys

import nbformat

from evalkit import workbook
from evalkit.views.export import read_notebook, run_notebook

for path in workbook.notebooks():
    if path.name.startswith(tuple(sys.argv[1:]) or ""):
        notebook = run_notebook(read_notebook(path), path.parent)
        for cell in notebook.cells:
            if "parameters" in cell.metadata.get("tags", []):
                cell.metadata["shipped_source"] = cell.source
        nbformat.write(notebook, path)
        print(path.name)
