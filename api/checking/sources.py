"""Reads scripts and notebooks as syntax trees."""

import ast
import json
import re
import warnings
from collections.abc import Iterator

from graphlift.checking.code import Walker
from graphlift.checking.findings import OUT_OF_SCOPE, UNREADABLE, Finding

_CONCERNED = re.compile(rb"tensorflow|\btf\b|keras|horovod")
_PYTHON_2 = re.compile(r"Missing parentheses|multiple exception types|leading zeros|inconsistent use of tabs")
_PYTHON_2_LINE = re.compile(r"^\s*(print\b|exec\b|raise \w+,)|\b\d+L\b|<>|`|\bur['\"]|lambda \(")
_TIMED = re.compile(r"^(\s*(?:[\w, ]+=\s*)?)%(?:time|timeit|prun)\s+(?:-\w\s*\d*\s+)*(?=\S)")
_MAGIC = re.compile(r"^(\s*)(?:([\w.,\s]+=\s*)?[%!]|\?|.*\?\s*$|(?:pip|conda|cd|ls|cat|mkdir|rm|mv|cp)\s)")
_PYTHON_CELL = re.compile(r"%%(time|timeit|capture|prun|python3?|(writefile|file) .*\.py)\b")


def _parse(source: str | bytes) -> ast.Module:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Old code has many invalid escapes.
        return ast.parse(source)


def _unparsed(path: str, cell: int | None, error: Exception) -> Finding:
    cause = getattr(error, "msg", None) or str(error)
    is_old = _PYTHON_2.search(cause) or _PYTHON_2_LINE.search(getattr(error, "text", None) or "")
    advice = ". This looks like Python 2, and graphlift needs Python 3" if is_old else ""
    if "null bytes" in cause or "decode" in cause:
        advice = ". Save the file as UTF-8"
    message = f"Python cannot read this, so it was not checked: {cause.partition('. Did you')[0]}{advice}"
    return Finding(path, cell, getattr(error, "lineno", None), UNREADABLE, "", message)


def check_script(path: str, contents: bytes) -> list[Finding]:
    try:
        tree = _parse(contents)
        return Walker(path).walk([(None, tree)]) if _CONCERNED.search(contents) else []
    except (SyntaxError, ValueError, RecursionError) as error:
        return [_unparsed(path, None, error)]


def _parse_cell(lines: list[str]) -> ast.Module:
    """Only a line at which Python stops is taken for IPython's, since `%` may also continue an expression."""
    while True:
        try:
            return _parse("\n".join(lines))
        except SyntaxError as error:
            at = min(error.lineno or 1, len(lines)) - 1
            if _TIMED.match(lines[at]):
                lines[at] = _TIMED.sub(r"\1", lines[at])
            elif magic := _MAGIC.match(lines[at]):
                last = next((i for i in range(at, len(lines)) if not lines[i].endswith("\\")), at)
                lines[at : last + 1] = [f"{magic[1]}{magic[2] or ''}None", *[""] * (last - at)]
            elif at == _first_line(lines) and lines[at][:1].isspace():  # IPython takes off a cell's indent.
                indent = lines[at][: -len(lines[at].lstrip())]
                lines = [line.removeprefix(indent) for line in lines]
            else:
                raise


def _first_line(lines: list[str]) -> int:
    return next((i for i, line in enumerate(lines) if line.strip()), 0)


def _code_cells(contents: bytes) -> Iterator[tuple[int, list[str]]]:
    notebook = json.loads(contents)
    sheets = notebook.get("worksheets", [notebook])
    for number, cell in enumerate((cell for sheet in sheets for cell in sheet["cells"]), 1):
        if cell["cell_type"] == "code":
            yield number, re.split(r"\r\n?|\n", "".join(cell.get("source", cell.get("input", ""))))


def check_notebook(path: str, contents: bytes) -> list[Finding]:
    try:
        cells = list(_code_cells(contents))
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        cause = error if isinstance(error, ValueError) else "it has no list of cells"
        return [Finding(path, None, None, UNREADABLE, "", f"This is not a notebook: {cause}")]
    trees, findings = [], []
    for number, lines in cells:
        for line, text in enumerate(lines, 1):
            if re.match(r"\s*%tensorflow_version\s+2", text):
                message = "The notebook asks for TensorFlow 2"
                findings.append(Finding(path, number, line, OUT_OF_SCOPE, "%tensorflow_version", message))
        first = _first_line(lines)
        if lines[first].startswith("%%"):
            if not _PYTHON_CELL.match(lines[first]):
                continue
            lines[first] = ""
        try:
            trees.append((number, _parse_cell(lines)))
        except (SyntaxError, ValueError, RecursionError) as error:
            findings.append(_unparsed(path, number, error))
    return sorted(findings + Walker(path).walk(trees), key=lambda x: (x.cell, x.line or 0))
