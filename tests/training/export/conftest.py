import pytest

import graphlift
import graphlift.v1 as tf


@pytest.fixture
def session():
    with tf.Session() as session:
        yield session


@pytest.fixture
def exported(session, tmp_path):
    """Initializes the graph, exports these ends to `tmp_path / "model"`, and loads that."""

    def export(inputs, outputs):
        session.run([tf.global_variables_initializer(), tf.tables_initializer()])
        graphlift.export(tmp_path / "model", inputs, outputs, session)
        return graphlift.load(tmp_path / "model")

    return export
