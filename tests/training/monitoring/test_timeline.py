"""Chrome traces of step statistics."""

import json

import pytest

import graphlift.v1 as tf

Timeline = tf.python.client.timeline.Timeline


def test_each_op_is_a_span_on_its_device():
    stats = tf.RunMetadata().step_stats
    stats.dev_stats.add(device="/cpu:0")
    stats.dev_stats.add(device="/gpu:0").node_stats.add(
        node_name="n", all_start_micros=5, all_end_rel_micros=3
    )
    _, device, span = json.loads(Timeline(stats).generate_chrome_trace_format())["traceEvents"]
    assert (device["pid"], device["args"]) == (1, {"name": "/gpu:0"})
    assert span == {"ph": "X", "name": "n", "pid": 1, "tid": 0, "ts": 5, "dur": 3}


def test_a_traced_run_gives_an_empty_trace_and_says_why():
    metadata = tf.RunMetadata()
    with tf.Session() as session:
        session.run(tf.constant(1), None, tf.RunOptions(trace_level=tf.RunOptions.FULL_TRACE), metadata)
    with pytest.warns(UserWarning, match="ProfilerHook"):
        assert json.loads(Timeline(metadata.step_stats).generate_chrome_trace_format()) == {"traceEvents": []}
