"""`graphlift check`, and the table of what is there."""

import json
import textwrap

import pytest

import graphlift.v1 as tf
from graphlift import cli
from graphlift.checking import support


@pytest.fixture
def check(monkeypatch, tmp_path, capsys):
    """Write files, check their folder, and give the status and the findings."""

    def run(files, *paths):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_bytes(text if isinstance(text, bytes) else textwrap.dedent(text).encode())
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr("sys.argv", ["graphlift", "check", "--json", *(paths or ".")])
        with pytest.raises(SystemExit) as stopped:
            cli.main()
        return stopped.value.code, json.loads(capsys.readouterr().out)["findings"]

    return run


def brief(findings, *keys):
    return [tuple(finding[key] for key in keys or ("line", "kind", "name")) for finding in findings]


def test_names_are_followed_through_imports_and_assignments(check):
    source = """\
        import tensorflow.compat.v1 as flow
        from tensorflow.contrib import layers as L, no_package
        from tensorflow.nn import *
        def later(flow_too=flow.lost):
            return net.no_op_here(no_package.inner)
        net = flow.nn
        L.fully_connected(1, 2, colour=3)
        relu(1, 2, 3)
        with flow.Session() as session:
            session.fly(), session.run(1, feed=2)
        flow.data.Dataset.range(3).batch(2).juggle()
        getattr(flow, "missing"), getattr(flow, "optional", None)
        def shadowed(flow):
            return flow.anything, [net.whatever for net in flow]
        raise SystemExit(open("ran", "w"))
    """
    status, findings = check({"a.py": source})
    assert status == 1
    assert brief(findings) == [
        (2, "absent", "tf.contrib.no_package"),
        (4, "absent", "tf.lost"),
        (5, "absent", "tf.nn.no_op_here"),
        (7, "argument", "tf.contrib.layers.fully_connected(colour=)"),
        (8, "argument", "tf.nn.relu"),
        (10, "absent", "tf.Session.fly"),
        (10, "argument", "tf.Session.run(feed=)"),
        (11, "absent", findings[-2]["name"].partition(".")[0] + ".juggle"),
        (12, "absent", "tf.missing"),
    ]
    assert findings[1]["message"] == "Neither graphlift nor TensorFlow 1.15 has tf.lost"


def test_a_program_that_has_all_it_needs_passes_and_is_not_run(check, tmp_path):
    source = """
        import tensorflow as tf
        import tensorflow_hub as hub
        open("ran", "w")
        tf.flags.DEFINE_string("name", "", "")
        tf.own = tf.Variable(0.0, name=tf.flags.FLAGS.name)
        tf.train.SequenceExample().context, tf.ConfigProto().gpu_options
        def f():
            return tf.own.initializer, tf.Session(**hub.options).graph, tf.constant(1).dtype.anything
    """
    files = {"a.py": source, "labels.pbtxt": "item { id: 1 }", "env/pyvenv.cfg": "", "env/b.py": "tf.lost"}
    assert check(files) == (0, [])
    assert not (tmp_path / "ran").exists()


def test_what_is_out_of_scope_is_marked(check):
    source = """\
        import tensorflow as tf
        from tensorflow import keras
        tf.enable_eager_execution()
        tf.load_op_library("zero_out.so")
        tf.optimizers.Adam()
        build().fit(x, epochs=2)
        forest.fit(x)
    """
    assert brief(check({"a.py": source})[1], "line", "kind") == [(n, "out of scope") for n in (3, 4, 5, 6)]


@pytest.mark.parametrize(
    ("source", "unguarded"),
    [
        ("try:\n f = tf.lost\nexcept AttributeError:\n f = tf.add", []),
        ("try:\n f = tf.add\nexcept AttributeError:\n f = tf.lost", []),
        ("try:\n f = tf.lost\nexcept AttributeError:\n f = tf.gone", ["tf.gone"]),
        ("try:\n f = tf.lost\nexcept KeyError:\n pass", ["tf.lost"]),
        ("try:\n import tensorflow.lost\nexcept ImportError:\n raise", ["tf.lost"]),
        ("try:\n import tensorflow as t\nexcept ImportError:\n t = None\nt.lost", ["tf.lost"]),
        ("try:\n a; b; c; tf.lost\nexcept Exception:\n pass", ["tf.lost"]),
        ("try:\n tf.add(1, 2, old=3)\nexcept TypeError:\n pass", []),
        ("f = tf.lost if hasattr(tf, 'lost') else tf.gone", ["tf.gone"]),
        ("if not hasattr(tf, 'add'):\n tf.lost\nelse:\n tf.gone", ["tf.gone"]),
        ("hasattr(tf, 'lost') and tf.lost()", []),
        ("if tf.__version__ < '1':\n tf.lost", []),
    ],
)
def test_a_guarded_use_is_listed_but_does_not_fail(check, source, unguarded):
    status, findings = check({"a.py": "import tensorflow as tf\n" + source})
    assert findings
    assert (status, [x["name"] for x in findings if not x["guarded"]]) == (bool(unguarded), unguarded)


def test_a_notebook_is_read_past_its_magics(check):
    sources = [
        "%matplotlib inline\n!pip install \\\n  tensorflow\nimport tensorflow as flow\nfiles = !ls",
        "%%bash\nflow.not python",
        "%%time\nif x:\n    %time y = flow.lost(1\n      % 2)\nflow.add?",
        "print 'old'",
    ]
    cells = [{"cell_type": "code", "source": text.splitlines(True)} for text in sources]
    notebook = json.dumps({"cells": [{"cell_type": "markdown", "source": "flow.prose"}, *cells]})
    status, findings = check({"a.ipynb": notebook.encode("utf-8-sig")})
    assert (status, brief(findings, "cell", "line", "kind")) == (2, [(4, 3, "absent"), (5, 1, "unreadable")])


@pytest.mark.parametrize(("encoding", "end"), [("utf-8-sig", "\r\n"), ("latin-1", "\n"), ("utf-8", "\r")])
def test_a_script_is_decoded_as_python_does(check, encoding, end):
    lines = [f"# coding: {encoding.removesuffix('-sig')}", "import tensorflow as tf", "tf.lost('é\\d')"]
    assert brief(check({"A.PY": end.join(lines).encode(encoding)})[1]) == [(3, "absent", "tf.lost")]


@pytest.mark.parametrize(
    ("name", "contents", "cause"),
    [
        ("a.py", b"x = 1\nprint 'hello'", "looks like Python 2"),
        ("a.py", "x = 1".encode("utf-16"), "Save the file as UTF-8"),
        ("a.ipynb", b"[]", "not a notebook"),
        ("a.pb", b"\xff\x00", "Cannot parse"),
        ("other.py", b"", "No such file"),
    ],
)
def test_an_unreadable_file_is_a_finding(check, name, contents, cause):
    status, [finding] = check({name.replace("other", "a"): contents}, name)
    assert status == 2
    assert cause in finding["message"]


def test_the_ops_of_saved_graphs_are_checked(check, tmp_path):
    x = tf.placeholder(tf.float32, [2])
    with tf.Session() as session:
        tf.saved_model.simple_save(session, str(tmp_path / "model"), {"x": x}, {"y": tf.tanh(x)})
    tf.train.export_meta_graph(str(tmp_path / "model.meta"))
    assert check({}) == check({}, "model", "model.meta") == (0, [])

    text = (
        'node { name: "a" op: "NoOp" }\nnode { name: "b" op: "NcclReduce" }\nnode { name: "c" op: "ZeroOut" }'
    )
    expected = [(2, "op", "NcclReduce"), (3, "out of scope", "ZeroOut")]
    assert brief(check({"g.pbtxt": text}, "g.pbtxt")[1]) == expected

    graph_def = tf.get_default_graph().as_graph_def()
    graph_def.node[1].attr["strange"].i = 1
    status, [finding] = check({"g.pb": graph_def.SerializeToString()}, "g.pb")
    assert (status, "strange" in finding["message"]) == (1, True)


def test_the_support_page_counts_against_the_names_of_tensorflow(monkeypatch):
    listed = {"functions": {"tf": ["add", "lost", "load_op_library"], "tf.nn": ["relu"]}, "others": {}}
    monkeypatch.setattr(support.reference, "names", listed.get)
    page = "\n".join(support.page())
    assert "| `tf` | 1 of 2 |  | `lost` |" in page
    assert "`tf.nn` (1)" in page


def test_the_attributes_that_a_program_gives_its_hyperparameters_are_not_missing(check):
    assert check(
        {"a.py": "import tensorflow as tf\nh = tf.contrib.training.HParams(sos=1)\nprint(h.sos)"}
    ) == (0, [])


def test_a_name_that_one_file_adds_is_there_for_the_others(check):
    header = "import tensorflow as tf\n"
    files = {"patch.py": header + "tf.nn.mine = len", "model.py": header + "tf.nn.mine([])\ntf.nn.mine_too"}
    assert brief(check(files)[1]) == [(3, "absent", "tf.nn.mine_too")]
