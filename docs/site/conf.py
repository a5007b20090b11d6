"""Sphinx settings for `make docs`.

The source folder is the repository's root, so a relative link means the same here as in a repository browser.
"""

import re
import shutil
from importlib.metadata import version as installed_version
from pathlib import Path

project = "assocmem"
release = installed_version(project)
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]

root_doc = "README"
include_patterns = ["README.md", "CHANGELOG.md", "CONTRIBUTING.md", "docs/*.md", "docs/reference/*.rst"]
exclude_patterns = [".*", "build", "src", "tests"]
myst_heading_anchors = 3
highlight_language = "text"
smartquotes_action = "D"  # dashes only, as after a parameter's type; quotes stay as they are typed

default_role = "code"  # docstrings put code in single backticks
autodoc_default_options = {"members": True, "inherited-members": "BaseException,Rule,tuple,str"}
autodoc_default_options["exclude-members"] = "advice,cost,is_weighted"  # a rule's interface to the scans
autodoc_member_order = "bysource"
autodoc_typehints = "none"  # each docstring gives the types and shapes in words
napoleon_google_docstring = False
napoleon_custom_sections = [("Attributes", "params_style")]
napoleon_use_param = False
napoleon_use_rtype = False
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = project
html_static_path = ["style.css"]
html_css_files = ["style.css"]
html_copy_source = False
html_show_copyright = False


def toctree(pages, caption=""):
    lines = [":hidden:", f":caption: {caption}"] if caption else [":hidden:"]
    return "\n".join(["", "```{toctree}", *lines, *pages, "```", ""])


def add_navigation(app, name, source):
    """Make the side bar from the README's table of pages, and hang the generated reference under api.md."""
    if name == root_doc:
        table = source[0].partition("## The manual")[2]
        for part, links in re.findall(r"^\| (.+?) \| (\[.+) \|$", table, re.MULTILINE):
            pages = [f"{title} <{page}>" for title, page in re.findall(r"\[(.+?)\]\((.+?)\.md\)", links)]
            source[0] += toctree(pages, part)
    elif name == "docs/api":
        source[0] += toctree(re.findall(r"\((reference/\w+)\.rst\)", source[0]))


def keep_bars(app, kind, name, member, options, lines):
    """Show |x| in a docstring's prose as an absolute value. To reStructuredText it is a substitution."""
    lines[:] = [line if "`" in line or ">>>" in line else re.sub(r"\|(?=\w)", r"\\|", line) for line in lines]


def keep_colons(app, kind, name, member, options, lines):
    """Start an attribute's docstring with a comment, or Napoleon takes the text before a colon for a type."""
    if lines and kind in ("attribute", "property"):
        lines[:0] = ["..", ""]


def add_front_page(app, error):
    if error is None:
        shutil.copyfile(Path(app.outdir, f"{root_doc}.html"), Path(app.outdir, "index.html"))


def setup(app):
    app.connect("source-read", add_navigation)
    app.connect("autodoc-process-docstring", keep_bars)
    app.connect("autodoc-process-docstring", keep_colons, priority=0)
    app.connect("build-finished", add_front_page)
