"""The manifest's format, and that every entry of the real manifests resolves."""

import collections

import pytest

from graphlift.legacy import removed_names
from graphlift.manifest import Manifest, public_names


def defined_twice(manifest):
    """Names listed twice, names that are also modules, and names that a `*` gives another meaning."""
    found = []
    for path, children in manifest.children.items():
        listed = collections.Counter([*children, *(name for name, _ in manifest.entries(path, expand=False))])
        values = {}
        for name, entry in manifest.entries(path):
            value = entry.resolve()
            if listed[name] > 1 or name in children or values.setdefault(name, value) is not value:
                found.append((f"{path}.{name}", entry.file))
    return found


@pytest.fixture
def read(tmp_path):
    def read(**files):
        for name, text in files.items():
            (tmp_path / f"{name}.toml").write_text(text, encoding="utf-8")
        return Manifest(str(tmp_path))

    return read


@pytest.mark.parametrize("load", [public_names, removed_names])
def test_every_entry_resolves_and_no_name_is_defined_twice(load):
    manifest = load()
    assert defined_twice(manifest) == []
    assert [alias for alias in manifest.aliases if manifest.canonical(alias) not in manifest.children] == []


@pytest.mark.parametrize("other", ['"tf" = "sqrt"', '"tf" = "*"', '"tf.sqrt" = ""'])
def test_a_second_definition_is_noticed(read, tmp_path, monkeypatch, other):
    (tmp_path / "second_sqrt.py").write_text("sqrt = 1")
    monkeypatch.syspath_prepend(tmp_path)
    manifest = read(a='[math]\n"tf" = "sqrt"', b=f"[second_sqrt]\n{other}")
    assert {name for name, _ in defined_twice(manifest)} == {"tf.sqrt"}


def test_files_merge_and_aliases_cover_what_lies_under_them(read):
    manifest = read(
        a='\ufeff[pathlib]\r\n"tf tf.old.io" = "Path home=Path.home"\r\n"tf.empty" = ""',
        b='[aliases]\n"tf.old" = "tf.new"\n"tensorflow_x.y" = "tf.old"',
    )
    assert manifest.children["tf"] == {"empty", "new", "old"}
    assert manifest.canonical("tensorflow_x.y.io") == "tf.new.io"
    assert manifest.find("tf.new.io", "home").resolve().__name__ == "home"


def test_a_star_leaves_out_imports_and_private_names(read, tmp_path, monkeypatch):
    source = "import os\nfrom math import pi as PI, sqrt\nPair = tuple[int, int]\nN = _M = 1\ndef f(): pass"
    (tmp_path / "starred.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    assert list(dict(read(a='[starred]\n"tf" = "*"').entries("tf"))) == ["N", "f"]


@pytest.mark.parametrize("text", ['[math]\n"tf" = "sq', '[os.path]\n"tf" = "join"', 'tf = "join"'])
def test_a_malformed_file_is_named(read, text):
    with pytest.raises(ImportError, match=r"broken\.toml"):
        read(broken=text)


def test_a_broken_entry_does_not_pass_for_an_absent_name(read):
    with pytest.raises(ImportError, match=r"a\.toml lists math\.typo"):
        read(a='[math]\n"tf" = "typo"').find("tf", "typo").resolve()
