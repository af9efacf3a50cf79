"""`graphlift compile` and `graphlift targets`."""

import json
import os

import pytest

import graphlift
import graphlift.v1 as tf
from graphlift import cli
from graphlift.lowering.targets import hardware

TRAIN = """
    import os, shutil, sys
    import tensorflow as tf
    from tensorflow.python.client import device_lib

    shutil.rmtree("model")
    os.makedirs("model/logs")
    print([device.device_type for device in device_lib.list_local_devices()], sys.argv[1:])
    rows = tf.Variable(tf.ones([int(sys.argv[2]), 1]))
    step = tf.train.GradientDescentOptimizer(0.1).minimize(tf.tanh(rows @ tf.transpose(rows)) @ rows)
    session = tf.Session()
    session.run(rows.initializer)
    tf.train.Saver().restore(session, tf.train.Saver().save(session, "model/weights"))
    try:
        session.run(step)
    finally:
        print("went on")
"""


@pytest.fixture
def command(monkeypatch, tmp_path, capfd):
    """Run the command in this process, in an empty folder. Gives its status, output and errors."""

    def run(*arguments):
        with monkeypatch.context() as patch, pytest.raises(SystemExit) as stopped:
            patch.chdir(tmp_path)
            patch.setattr(os, "environ", dict(os.environ))
            patch.setattr("sys.argv", ["graphlift", *arguments])
            cli.main()
        return stopped.value.code, *capfd.readouterr()

    return run


@pytest.mark.parametrize("how", [["--estimate"], pytest.param([], marks=pytest.mark.libtpu)])
def test_a_step_that_does_not_fit_fails_and_no_file_changes(python, tmp_path, how):
    options = ["--target", "v5e-4", "--json", *how, "train.py", "--json", "200000"]
    result = python(
        "-m", "graphlift", "compile", *options, files={"train.py": TRAIN, "model/old": "kept"}, status=1
    )
    report = json.loads(result.stdout)
    assert (report["fits"], report["hbm_available_bytes"]) == (False, 15.75 * 2**30)
    assert "['CPU', 'TPU', 'TPU', 'TPU', 'TPU'] ['--json', '200000']" in result.stderr
    assert "went on" not in result.stderr
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["model", "old", "train.py"]


@pytest.mark.libtpu
@pytest.mark.parametrize("target", ["v2-8", "v3-8", "v4-8", "v5e-8", "v5p-8", "v6e-8", "tpu7x-8"])
def test_a_small_step_compiles_for_each_generation(python, target):
    options = ["--target", target, "train.py", "--size", "8"]
    result = python("-m", "graphlift", "compile", *options, files={"train.py": TRAIN, "model/old": ""})
    assert result.stdout.endswith("It fits.\n")


def test_an_export_is_compiled_for_the_sizes_given(command, tmp_path):
    x = tf.placeholder(tf.float32, [None, 3])
    y = x @ tf.Variable(tf.ones([3, 5]))
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        graphlift.export(str(tmp_path / "model"), {"x": x}, {"y": y}, session)
    status, output, _ = command("compile", "--estimate", "model", "--target=v3-8", "--batch-size", "10")
    assert status == 0
    assert "FLOPs          300 in" in output


def test_a_program_that_never_trains_gives_no_answer(command):
    status, _, errors = command("compile", "--estimate", "--target", "v3-8", "-c", "pass")
    assert status == 2
    assert "no training step" in errors


def test_what_is_missing_is_named_before_the_program_starts(command, monkeypatch):
    monkeypatch.setattr(hardware, "has_libtpu", lambda: False)
    monkeypatch.setattr(hardware, "_has_tpu", lambda: False)
    assert "graphlift[tpu]" in command("compile", "--target", "v3-8", "absent.py")[2]
    assert "Did you mean v3-8" in command("compile", "--target", "vv3-8", "absent.py")[2]
    assert (
        "a TPU was asked for, but this machine has no TPU"
        in command("run", "--device", "tpu", "absent.py")[0]
    )


def test_listing_targets_never_starts_an_installed_libtpu(python):
    script = """
        import sys
        from jax._src import hardware_utils, xla_bridge

        hardware_utils.num_available_tpu_chips_and_device_id = lambda: (0, None)
        xla_bridge.register_backend_factory("tpu", lambda: sys.exit("started libtpu"))
        from graphlift import cli
        cli.main()
    """
    listed = json.loads(
        python("list.py", "targets", "--json", files={"list.py": script}, JAX_PLATFORMS="").stdout
    )
    assert "v5e-8" in listed["generations"][3]["targets"]
    assert listed["devices"][0]["name"] == "/device:CPU:0"
