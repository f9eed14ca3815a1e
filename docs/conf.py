"""Sphinx's settings. `make docs` builds the site into docs/_build/html."""

import sys
from importlib.metadata import version as installed
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent / "_ext"))

project = html_title = "Alchemy"
release = installed("alchemy-env")
extensions = ["myst_nb", "sphinx.ext.autodoc", "pages", "api"]
exclude_patterns = ["_build"]

myst_enable_extensions = ["html_image"]
myst_heading_anchors = 4
nb_execution_mode = "off"  # the notebooks hold their outputs

add_module_names = autodoc_inherit_docstrings = False
autodoc_mock_imports = ["openenv"]  # it pins other libraries, so it is not installed beside the tests
autodoc_member_order = "bysource"
autodoc_typehints = "description"
python_use_unqualified_type_names = True
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_static_path, html_css_files = ["_static"], ["manual.css"]
html_show_copyright = html_copy_source = False
