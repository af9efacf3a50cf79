import os
import subprocess
import sys

import numpy as np
import pytest

import graphlift.v1 as tf
from graphlift.lowering import executables
from graphlift.lowering.cache import entries
from graphlift.lowering.options import Options
from graphlift.lowering.rewrites import pieces
from graphlift.runtime import changing_shapes


@pytest.fixture
def traces(monkeypatch, tmp_path):
    """Turns the cache on, and lists the segments that are traced."""
    found, trace = [], executables.trace_segment
    monkeypatch.setenv("GRAPHLIFT_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(executables, "SECONDS_WORTH_KEEPING", 0)
    monkeypatch.setattr(executables, "trace_segment", lambda *a: found.append(a[2]) or trace(*a))
    return found


def run(build, *values, options=None):
    """The result for each value, in a graph and a session of their own."""
    with tf.Graph().as_default():
        x = tf.placeholder(np.asarray(values[0]).dtype, name="x")
        y, session = build(x), tf.Session(graphlift_options=options)
        session.run(tf.global_variables_initializer())
        return [np.asarray(session.run(y, {x: value})).tolist() for value in values]


def test_a_step_is_found_by_what_it_computes_whatever_its_names(traces):
    def build(x):
        total = tf.Variable(1.0, name=f"total{len(traces)}", dtype=tf.float64)
        return [tf.assign_add(total, tf.reduce_sum(x)), tf.size(x)]

    assert run(build, [1.0, 2.0], [3.0, 4.0]) == run(build, [1.0, 2.0], [3.0, 4.0]) == [[4, 2], [11, 2]]
    assert len(traces) == 1


def test_steps_that_differ_in_any_way_are_told_apart(traces):
    def loop(x, step):
        return tf.while_loop(lambda y: y[0] < 9, lambda y: y + step, [x])

    cases = [
        (lambda x: x - 1, [2, 4]),
        (lambda x: 1 - x, [-2, -4]),
        (lambda x: x - 2, [1, 3]),
        (lambda x: tf.cumsum(x), [3, 8]),
        (lambda x: tf.cumsum(x, reverse=True), [8, 5]),
        (lambda x: loop(x, 3), [9, 11]),
        (lambda x: loop(x, 4), [11, 13]),
        (lambda x: tf.split(x, 2)[0], [3]),
        (lambda x: tf.split(x, 2)[1], [5]),
    ]
    assert [run(build, [3, 5])[0] for build, _ in cases] == [wanted for _, wanted in cases]
    assert run(lambda x: tf.ones([x]), 1, 2) + run(lambda x: x - 1, [3.5, 5]) == [[1], [1, 1], [2.5, 4]]


def test_a_large_constant_is_no_part_of_the_step(traces):
    assert [run(lambda x, n=n: tf.gather(np.arange(5000) * n, x), 7) for n in (1, 2)] == [[7], [14]]
    assert len(traces) == 1


def test_a_stored_step_still_checks_and_explains(traces):
    def build(x):
        return tf.gather([5, 6], x, name=f"pick{len(traces)}")

    assert run(build, 1) == [6]
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"(?s)2 is not in \[0, 2\).*pick1"):
        run(build, 2)
    assert run(build, 2, options=Options(compile_all=True, gather_zeros=True)) == [0]


def test_padded_steps_and_steps_in_pieces_are_stored(traces, monkeypatch):
    monkeypatch.setattr(changing_shapes, "EXACT_SHAPES", 1)
    monkeypatch.setattr(pieces, "EQUATIONS_A_PIECE", 3)
    values = [np.arange(n) for n in (5, 6, 7)]
    for _ in range(2):
        found = run(lambda x: (x * 2 + tf.reduce_max(x)) * 3 - tf.reduce_sum(x), *values)
        assert found == [((x * 2 + x.max()) * 3 - x.sum()).tolist() for x in values]
        assert len(traces) == 2


def test_a_damaged_entry_is_compiled_again(traces, tmp_path):
    run(tf.negative, 1)
    [path] = tmp_path.iterdir()
    path.write_bytes(path.read_bytes()[:-9])
    assert run(tf.negative, 1) == run(tf.negative, 1) == [-1]
    assert len(traces) == 2


def test_a_folder_that_cannot_be_made_stops_nothing(traces, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("GRAPHLIFT_CACHE_DIR", str(tmp_path / "file" / "cache"))
    assert run(tf.negative, 1) == [-1]


def test_the_entries_used_longest_ago_make_room(tmp_path, monkeypatch):
    monkeypatch.setattr(entries, "MAX_BYTES", 2500)
    for age, name in enumerate("ab"):
        entries.write(tmp_path, name, np.random.default_rng(0).bytes(1000))
        os.utime(tmp_path / f"{name}.step", (age, age))
    entries.read(tmp_path, "a")
    entries.write(tmp_path, "c", np.random.default_rng(0).bytes(1000))
    assert sorted(path.stem for path in tmp_path.iterdir()) == ["a", "c"]


def test_another_process_loads_a_step_that_calls_lapack(tmp_path):
    program = """if True:
        import tensorflow as tf
        from graphlift.lowering import executables
        executables.SECONDS_WORTH_KEEPING = 0
        print(tf.Session().run(tf.linalg.cholesky([[4.0]])))
    """
    command = [sys.executable, "-m", "graphlift", "run", "--trace", tmp_path / "trace", "-c", program]
    for is_traced in True, False:
        environment = os.environ | {"GRAPHLIFT_CACHE_DIR": str(tmp_path)}
        assert subprocess.check_output(command, env=environment, text=True) == "[[2.]]\n"
        assert ('"tracing"' in (tmp_path / "trace").read_text()) == is_traced


def test_a_stored_step_leaves_the_values_of_an_untaken_branch_dead(traces):
    def build(x):
        y = tf.cond(tf.size(x) > 5, lambda: tf.exp(tf.sin(x)), lambda: x * x)
        return tf.gradients(y, x, tf.py_func(np.ones_like, [y], tf.float64))[0]

    assert run(build, [3.0]) == run(build, [3.0]) == [[6.0]]
