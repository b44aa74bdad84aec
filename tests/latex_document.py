"""Compiles a report's LaTeX as a paper would hold it."""

import shutil

import pytest

from support import call

# The narrowest columns in common use, with 11-point type.
TWO_COLUMNS = r"\documentclass[11pt,twocolumn]{article}\setlength{\textwidth}{455pt}\setlength{\columnsep}{17pt}"


def assert_latex_fits(report):
    if not shutil.which("pdflatex"):
        pytest.skip("pdflatex is not installed, so the LaTeX tables were not compiled")
    narrow = sorted(report.glob("tables/*.column.tex"))
    wide = sorted(set(report.glob("tables/*.tex")) - set(narrow))
    for name, start, tables in (("one", r"\documentclass{article}", wide), ("two", TWO_COLUMNS, narrow)):
        inputs = "".join(f"\\input{{{path}}}\\clearpage\n" for path in [report / "methods.tex", *tables])
        document = f"{start}\\usepackage{{booktabs}}\\begin{{document}}{inputs}\\end{{document}}"
        (report / f"{name}.tex").write_text(document)
        log = call("pdflatex", "-halt-on-error", "-interaction=nonstopmode", name, cwd=report, errors="replace").stdout
        assert "Overfull" not in log and "Float too large" not in log, log
        assert (report / f"{name}.aux").read_text(errors="replace").count(r"\newlabel{tab:") == len(tables) > 0
