import io
import json
import re
import sys
import threading

from graphlift.lowering import timeline

PROGRAM = """
import time
import tensorflow as tf

def slowly():
    time.sleep(0.3)
    yield from ([1.0], [1.0, 2.0])

batch = tf.data.Dataset.from_generator(slowly, tf.float32).make_one_shot_iterator().get_next(name="batch")
y, session = tf.as_string(tf.nn.avg_pool1d(batch[None, :, None], 1, 1, "SAME")), tf.Session()
session.run(y), session.run(y)
raise SystemExit(3)
"""


def test_the_profile_says_where_the_time_went_and_why_a_step_was_compiled_again(launch, tmp_path):
    done = launch(
        "--profile", "--trace", tmp_path / "trace.json", "-c", PROGRAM, status=3, GRAPHLIFT_CACHE_DIR=""
    )
    seconds = {title: float(text) for title, text in re.findall(r"^  (\D+?) +([\d.]+) s", done.stderr, re.M)}
    assert seconds["waiting for input"] >= 0.3
    assert seconds["compiling"] > 0
    assert re.search(
        r"2 runs[\s\S]*AsString[\s\S]*first run\n.*shape of \S+ went from \(1,.*\) to \(.*2", done.stderr
    )
    kinds = [event["cat"] for event in json.loads((tmp_path / "trace.json").read_text())["traceEvents"]]
    assert kinds.count("run") == kinds.count("compiling") == 2


def test_a_trace_that_could_not_be_written_is_refused_before_the_program_starts(launch, tmp_path):
    done = launch("--trace", tmp_path / "absent" / "trace.json", "-c", "print('started')", status=2)
    assert not done.stdout
    assert "--trace needs a file" in done.stderr


def test_a_long_compile_shows_on_a_terminal(monkeypatch):
    shown = threading.Event()

    class Terminal(io.StringIO):
        def isatty(self):
            return True

        def write(self, text):
            shown.set()
            return super().write(text)

    monkeypatch.setattr(sys, "stderr", Terminal())
    monkeypatch.setattr(timeline, "SECONDS_BEFORE_PROGRESS", 0)
    with timeline.progress("compiling 9 ops"):
        assert shown.wait(60)
    assert "compiling 9 ops, 0 s" in sys.stderr.getvalue()
