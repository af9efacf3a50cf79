"""Walks a syntax tree, following imports and assignments, and finds the uses of what graphlift lacks."""

import ast
import contextlib
import re
from collections import ChainMap
from collections.abc import Iterable, Iterator
from typing import Any

from graphlift.checking import reference, values
from graphlift.checking.findings import ADDED, ARGUMENT, OUT_OF_SCOPE, Finding, Problem
from graphlift.checking.values import Value

_VERSION_TEST = re.compile(r"(?i)\b(tf|tensorflow)\w*[._]+version|\bis_?tf_?\d|executing_eagerly")
_KERAS_METHODS = ("fit", "fit_generator", "train_on_batch")
_SHORT_TRY = 3
"""Around more statements than this, `except Exception` is for accidents, and would only hide the failure."""


def _dotted(node: ast.AST) -> str:
    """The text of a name such as `a.b.c`; empty for any other expression."""
    if isinstance(node, ast.Attribute):
        owner = _dotted(node.value)
        return owner and f"{owner}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else ""


def _caught(handler: ast.ExceptHandler, is_short: bool) -> set[str]:
    """Which of the errors that an absence raises a handler recovers from."""
    last = ast.unparse(handler.body[-1])
    if re.match(r"raise\b|(sys\.|os\._)?(exit|quit)\(", last):
        return set()
    named = set(re.findall(r"\w+", ast.unparse(handler.type))) if handler.type else {"Exception"}
    if is_short and named & {"Exception", "BaseException"}:
        return {"AttributeError", "ImportError", "TypeError"}
    return named | ({"ImportError"} if "ModuleNotFoundError" in named else set())


class Walker(ast.NodeVisitor):
    """Each `visit` of an expression gives its Value, or None if it has nothing to do with TensorFlow."""

    def __init__(self, path: str) -> None:
        self._path, self._cell = path, None
        self._findings: list[Finding] = []
        # Programs also get `tf` from a star import of their own modules, or from another notebook.
        self._names: ChainMap[str, Value | None] = ChainMap({"tf": values.root("tensorflow")})
        self._catching: set[str] = set()
        self._is_unreached = self._uses_keras = False
        self._later: list[tuple[Any, ...]] = []

    def walk(self, trees: Iterable[tuple[Any, ast.AST]]) -> list[Finding]:
        """`trees` are those of a notebook's cells, with their numbers, or one tree with None."""
        for self._cell, tree in trees:
            self.visit(tree)
        while self._later:  # A function sees the names that are bound after it is defined.
            body, self._names, self._cell, self._is_unreached = self._later.pop(0)
            self._visit_all(body)
        return sorted(set(self._findings), key=lambda x: (x.cell or 0, x.line, x.name))

    def _report(self, node: Any, problem: Problem, error: str = "AttributeError") -> None:
        is_guarded = self._is_unreached or error in self._catching
        self._findings.append(Finding(self._path, self._cell, node.lineno, *problem, is_guarded))

    def _visit_all(self, nodes: Iterable[Any]) -> None:
        for node in nodes:
            self.visit(node)

    def _follow(self, node: Any, value: Value | None, names: Iterable[str], error: str) -> Value | None:
        """Take attributes, and report the whole name if one is missing; but not again through an alias."""
        first = value.path if value and value.is_missing else None
        was_missing = bool(first)
        for name in names:
            value = value and values.attribute(value, name)
            first = first or (value.path if value and value.is_missing else None)
        if value and first and not was_missing:
            self._report(node, values.absence(first, value.path), error)
        self._uses_keras |= bool(value and ".keras" in value.path)
        return value

    # Names

    def _bind(self, target: ast.AST, value: Value | None) -> None:
        if key := _dotted(target):
            self._note_addition(target, key)
            # What a program adds to a module is there for all its functions.
            (self._names.maps[-1] if key.startswith("tf.") else self._names)[key] = value
        else:
            self.visit(target)

    def _note_addition(self, target: ast.AST, key: str) -> None:
        first, *rest = key.split(".")
        value = self._names.get(first)
        for name in rest:
            value = value and values.attribute(value, name)
        if rest and value and value.is_missing:
            self._report(target, Problem(ADDED, value.path, ""))

    def visit_Import(self, node: ast.Import) -> None:
        for alias in node.names:
            top, *rest = alias.name.split(".")
            self._uses_keras |= top == "keras"
            value = self._follow(node, values.root(top), rest, "ImportError")
            self._names[alias.asname or top] = value if alias.asname else values.root(top)

    def visit_ImportFrom(self, node: ast.ImportFrom) -> None:
        top, *rest = ("" if node.level else node.module or "").split(".")
        self._uses_keras |= top == "keras"
        for alias in node.names:
            if alias.name != "*":
                value = self._follow(alias, values.root(top), [*rest, alias.name], "ImportError")
                is_passed_on = alias.name == "tf" and not value
                self._names[alias.asname or alias.name] = values.root("tensorflow") if is_passed_on else value
            elif (
                module := self._follow(node, values.root(top), rest, "ImportError")
            ) and not module.is_missing:
                self._names.update({name: values.attribute(module, name) for name in module.thing.__all__})

    def visit_Name(self, node: ast.Name) -> Value | None:
        if not isinstance(node.ctx, ast.Load):
            self._names[node.id] = None
        return self._names.get(node.id)

    def visit_Attribute(self, node: Any) -> Value | None:
        whole, names = node, list[str]()
        if not isinstance(node.ctx, ast.Load):
            self.visit(node.value)
            return None
        while isinstance(node, ast.Attribute):
            if (key := _dotted(node)) and key in self._names:
                return self._follow(whole, self._names[key], names, "AttributeError")
            node, names = node.value, [node.attr, *names]
        return self._follow(whole, self.visit(node), names, "AttributeError")

    def visit_Assign(self, node: Any) -> Value | None:
        value = node.value and self.visit(node.value)
        for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
            self._bind(target, value)
        return value

    visit_AnnAssign = visit_NamedExpr = visit_Assign

    def visit_withitem(self, node: ast.withitem) -> None:
        value = self.visit(node.context_expr)
        if node.optional_vars:
            self._bind(node.optional_vars, value if value and value.path.endswith("Session") else None)

    def visit_FunctionDef(self, node: Any) -> None:
        self._visit_all([*getattr(node, "decorator_list", ()), *node.args.defaults])
        self._visit_all(filter(None, node.args.kw_defaults))
        hidden: dict[str, Value | None] = {x.arg: None for x in ast.walk(node.args) if isinstance(x, ast.arg)}
        body = node.body if isinstance(node.body, list) else [node.body]
        outer = self._names.parents if "" in self._names.maps[0] else self._names
        self._later.append((body, outer.new_child(hidden), self._cell, self._is_unreached))
        if hasattr(node, "name"):
            self._names[node.name] = None

    visit_AsyncFunctionDef = visit_Lambda = visit_FunctionDef

    def visit_ClassDef(self, node: ast.ClassDef) -> None:
        self._visit_all([*node.decorator_list, *node.bases, *node.keywords])
        self._names = self._names.new_child({"": None})  # The mark of a scope that methods do not see.
        self._visit_all(node.body)
        self._names = self._names.parents
        self._names[node.name] = None

    def visit_ListComp(self, node: Any) -> None:
        self._names = self._names.new_child()
        self._visit_all([*node.generators, *([node.key, node.value] if hasattr(node, "key") else [node.elt])])
        self._names = self._names.parents

    visit_SetComp = visit_DictComp = visit_GeneratorExp = visit_ListComp

    # Calls

    def _asked_for(self, node: ast.AST, function: str) -> tuple[Value | None, str] | None:
        """The object and the name, in a call such as `hasattr(tf, "name")`."""
        match node:
            case ast.Call(ast.Name(called), [owner, ast.Constant(str(name)), *_]) if called == function:
                return self.visit(owner), name
        return None

    def visit_Call(self, node: ast.Call) -> Value | None:
        if len(node.args) == 2 and (asked := self._asked_for(node, "getattr")):
            return self._follow(node, asked[0], [asked[1]], "AttributeError")
        function, keywords = self.visit(node.func), [x.arg for x in node.keywords if x.arg]
        self._visit_all([*node.args, *node.keywords])
        method = node.func.attr if isinstance(node.func, ast.Attribute) else ""
        is_keras = self._uses_keras and (not function or function.is_missing or ".keras" in function.path)
        if is_keras and self._trains(method, keywords, function):
            message = f"Model.{method} belongs to {reference.KERAS_TRAINING}"
            same = [
                x for x in self._findings if function and (x.line, x.name) == (node.lineno, function.path)
            ]
            self._findings = [x for x in self._findings if x not in same]
            self._report(node, Problem(OUT_OF_SCOPE, f"Model.{method}", message))
        if not function:
            return None
        positional = sum(not isinstance(x, ast.Starred) for x in node.args)
        for problem in values.call_problems(function, positional, keywords):
            self._report(node, problem, "TypeError" if problem.kind == ARGUMENT else "NotImplementedError")
        return values.result(function)

    @staticmethod
    def _trains(method: str, keywords: list[str], function: Value | None) -> bool:
        """Models come from the program's own functions too, and scikit-learn's have a `fit` as well."""
        if method == "compile":
            return bool(function or {"loss", "optimizer"}.intersection(keywords))
        is_telling = (
            function or method != "fit" or {"epochs", "callbacks", "batch_size"}.intersection(keywords)
        )
        return method in _KERAS_METHODS and bool(is_telling) and ".preprocessing" not in str(function)

    # Guards

    @contextlib.contextmanager
    def _branch(self, is_unreached: bool, catching: Iterable[str] = ()) -> Iterator[None]:
        """What an unreached branch assigns does not replace what a name already stands for."""
        before = dict(self._names.maps[0]) if is_unreached else {}
        outer = self._is_unreached, self._catching
        self._is_unreached, self._catching = outer[0] or is_unreached, outer[1].union(catching)
        yield
        self._is_unreached, self._catching = outer
        self._names.update({name: value for name, value in before.items() if value})

    def _truth(self, test: ast.AST) -> bool | None:
        """The outcome of a test that asks whether names exist."""
        match test:
            case ast.UnaryOp(ast.Not(), inner):
                return None if (truth := self._truth(inner)) is None else not truth
            case ast.BoolOp(operator, parts):
                deciding, truths = isinstance(operator, ast.Or), []
                for part in parts:
                    truths.append(self._truth(part))
                    if truths[-1] is deciding:
                        return deciding
                return None if None in truths else not deciding
        owner, name = self._asked_for(test, "hasattr") or (None, "")
        found = owner and values.attribute(owner, name)
        return not found.is_missing if found else None

    def visit_If(self, node: ast.If | ast.IfExp) -> None:
        self.visit(node.test)
        truth, is_version = self._truth(node.test), bool(_VERSION_TEST.search(ast.unparse(node.test)))
        for taken, branch in (True, node.body), (False, node.orelse):
            with self._branch(is_version if truth is None else truth is not taken):
                self._visit_all(branch if isinstance(branch, list) else [branch])

    visit_IfExp = visit_If

    def visit_BoolOp(self, node: ast.BoolOp) -> None:
        is_decided = False
        for part in node.values:
            with self._branch(is_decided):
                self.visit(part)
                is_decided = is_decided or self._truth(part) is isinstance(node.op, ast.Or)

    def visit_Try(self, node: ast.Try) -> None:
        count, caught = len(self._findings), [_caught(x, len(node.body) <= _SHORT_TRY) for x in node.handlers]
        with self._branch(False, set().union(*caught)):
            self._visit_all(node.body)
        fails = any(x.kind != ADDED for x in self._findings[count:])
        for handler, errors in zip(node.handlers, caught):
            # If only TensorFlow was tried, and it is all there, the fallback is not needed.
            is_fallback = bool(errors & {"AttributeError", "ImportError", "TypeError"})
            with self._branch(is_fallback and not fails and self._mentions_tensorflow(node.body)):
                self._visit_all(handler.body)
        with self._branch(fails):
            self._visit_all(node.orelse)
        self._visit_all(node.finalbody)

    def _mentions_tensorflow(self, body: list[ast.stmt]) -> bool:
        words = re.findall(r"\w+", " ".join(map(ast.unparse, body)))
        return any(word == "tensorflow" or self._names.get(word) for word in words)
