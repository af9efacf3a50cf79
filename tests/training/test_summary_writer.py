import numpy as np
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import graphlift.v1 as tf
from tests.checking import floats, run


def test_tensorboard_reads_each_kind_back(tmp_path):
    tf.summary.scalar("a b", 1)
    tf.summary.scalar("a b", 2.5)
    tf.summary.histogram("h", [0.0, 1, 1], family="f")
    tf.summary.image("i", floats(2, 3, 4, 3), 1)
    tf.summary.audio("s", np.zeros((1, 5), np.float32), 8000)
    tf.summary.text("t", tf.constant("words"))
    with tf.summary.FileWriter(tmp_path) as writer:
        writer.add_summary(run(tf.summary.merge_all()), np.int64(7))
    events = EventAccumulator(str(tmp_path)).Reload()
    assert [(e.step, e.value) for e in events.Scalars("a_b_1")] == [(7, 2.5)]
    assert events.Histograms("f/f/h")[0].histogram_value.bucket == [0, 1, 0, 2, 0]
    assert events.Images("i/image")[0].width == 4
    assert events.Audio("s/audio/0")[0].length_frames == 5
    assert events.Tensors("t")[0].tensor_proto.string_val == [b"words"]


def test_the_events_writer_names_its_file_after_a_prefix(tmp_path):
    writer = tf.python.pywrap_tensorflow.EventsWriter(bytes(tmp_path / "run"))
    writer.WriteEvent(tf.Event(step=7))
    writer.Close()
    assert writer.FileName().startswith(bytes(tmp_path / "run.out.tfevents."))
    assert [event.step for event in tf.train.summary_iterator(writer.FileName())] == [0, 7]


def test_the_projector_is_told_of_an_embedding(tmp_path):
    projector = tf.contrib.tensorboard.plugins.projector
    config = projector.ProjectorConfig(embeddings=[{"tensor_name": "words:0"}])
    with tf.summary.FileWriter(tmp_path) as writer:
        projector.visualize_embeddings(writer, config)
    assert (tmp_path / "projector_config.pbtxt").read_text() == 'embeddings {\n  tensor_name: "words:0"\n}\n'
