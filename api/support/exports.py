"""`all_util`, with which libraries keep a module's public names to those that its docstring lists."""

import re
import sys
from collections.abc import Sequence
from types import ModuleType


def make_all(module_name: str, doc_string_modules: Sequence[ModuleType] | None = None) -> list[str]:
    """The module's names that follow `@@` on a line of its docstring, or of those of other modules."""
    module = sys.modules[module_name]
    text = "\n".join(
        x.__doc__ or "" for x in ([module] if doc_string_modules is None else doc_string_modules)
    )
    return sorted(set(re.findall(r"^@@(\w+)$", text, re.MULTILINE)) & set(dir(module)))


def remove_undocumented(
    module_name: str,
    allowed_exception_list: Sequence[str] | None = None,
    doc_string_modules: Sequence[ModuleType] | None = None,
) -> None:
    """Delete the module's public names, but for those of `make_all` and the exceptions."""
    kept = {*make_all(module_name, doc_string_modules), *(allowed_exception_list or ())}
    for name in set(vars(module := sys.modules[module_name])) - kept:
        if not name.startswith("_"):
            delattr(module, name)
