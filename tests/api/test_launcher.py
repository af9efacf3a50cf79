"""`graphlift run` and `graphlift.install()`: the program runs as under Python, and so do its children."""

import signal
import sys
import venv

import pytest

REAL_TENSORFLOW = {"site/tensorflow/__init__.py": "__version__ = 'real'", "site/tensorflow/extra.py": ""}
VERSION = "import tensorflow as tf; print(tf.__version__, flush=True)"
ARGUMENTS = ["--interpret", "--", "-h", "", "a b"]


@pytest.mark.parametrize("program", [["app/main.py"], ["-m", "app.main"], ["--", "app/main.py"]])
def test_a_program_sees_and_reports_what_it_does_under_python(python, launch, program):
    source = """
        import atexit, os, sys
        atexit.register(print, "bye")
        print(sys.argv, sys.path, __file__, __name__, os.environ.get("GRAPHLIFT_INTERPRET"))
        1 / 0
    """
    plain = python(*program, *ARGUMENTS, files={"app/main.py": source}, status=1)
    launched = launch(*program, *ARGUMENTS, status=1)
    assert "bye" in plain.stdout
    assert (launched.stdout, launched.stderr) == (plain.stdout, plain.stderr)


def test_exit_status_and_ctrl_c_pass_through(launch):
    launch("-c", "raise SystemExit(7)", status=7)
    interrupt = "import signal as s; s.signal(s.SIGINT, s.default_int_handler); s.raise_signal(s.SIGINT)"
    assert "KeyboardInterrupt" in launch("-c", interrupt, status=-signal.SIGINT).stderr


@pytest.mark.parametrize(
    ("arguments", "phrase"),
    [
        ([], "COMMAND"),
        (["run"], "give a script"),
        (["run", "-m"], "give a script"),
        (["run", "missing.py"], "missing.py"),
        (["run", "-I", "script.py"], "unrecognized arguments: -I"),
    ],
)
def test_bad_arguments_are_explained(python, arguments, phrase):
    assert phrase in python("-m", "graphlift", *arguments, status=2).stderr


def test_options_reach_the_runtime_and_the_interpreter(python):
    code = "import os, sys; print(sorted(k for k in os.environ if 'GRAPHLIFT' in k), sys.flags.optimize)"
    result = python("-Om", "graphlift", "run", "--interpret", "--gather-zeros", "-c", code)
    assert result.stdout == "['GRAPHLIFT_GATHER_ZEROS', 'GRAPHLIFT_INTERPRET'] 1\n"


def test_the_hook_hides_a_real_tensorflow_and_imports_nothing_heavy(python):
    code = f"""import sys
print({{"jax", "numpy"}} & set(sys.modules))
{VERSION}
import importlib.util, tensorflow.compat.v1, tensorflow_core.python.util.nest as nest, tensorflow_hub
print(tf.compat.v1 is tf, nest is tf.python.util.nest, importlib.util.find_spec("tensorflow.extra"))
print("jax" in sys.modules)
"""
    files = REAL_TENSORFLOW | {"site/tensorflow_hub.py": ""}
    result = python("-E", "-m", "graphlift", "run", "-c", code, files=files, PYTHONPATH="site")
    assert result.stdout == "set()\n1.15.5\nTrue True None\nFalse\n"


def test_children_get_the_hook_and_keep_their_sitecustomize(python):
    source = f"""
        import multiprocessing, subprocess, sys
        if __name__ == "__main__":
            import graphlift
            graphlift.install()
            graphlift.install()
            subprocess.run([sys.executable, "-c", "import sitecustomize as s; print(s.MINE); {VERSION}"])
            for method in ["spawn", "forkserver"]:
                child = multiprocessing.get_context(method).Process(target=exec, args=("{VERSION}",))
                child.start()
                child.join()
    """
    files = REAL_TENSORFLOW | {"main.py": source, "site/sitecustomize.py": "MINE = 'mine'"}
    assert python("main.py", files=files, PYTHONPATH="site").stdout.split() == ["mine", *["1.15.5"] * 3]


def test_pytest_xdist_workers_get_the_hook(launch):
    files = {"test_it.py": "import tensorflow as tf\ndef test_it(): assert tf.VERSION == '1.15.5'"}
    result = launch("-m", "pytest", "-p", "xdist", "-n1", files=files, PYTEST_DISABLE_PLUGIN_AUTOLOAD="1")
    assert "1 passed" in result.stdout


def test_a_child_python_without_graphlift_is_left_alone(launch, tmp_path):
    venv.create(tmp_path / "other", symlinks=sys.platform != "win32")
    code = f"import subprocess; subprocess.run(['other/bin/python', '-c', '{VERSION}'])"
    result = launch("-c", code, files=REAL_TENSORFLOW, PYTHONPATH="site")
    assert (result.stdout, result.stderr) == ("real\n", "")


def test_installing_after_a_real_tensorflow_was_imported_raises(python):
    code = "import graphlift, tensorflow; graphlift.install()"
    assert "already imported" in python("-c", code, files=REAL_TENSORFLOW, status=1, PYTHONPATH="site").stderr
