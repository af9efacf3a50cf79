"""Cells, drivers and decoders have TensorFlow's variables, values and gradients."""

import json
from pathlib import Path

import numpy as np
import pytest

import graphlift.v1 as tf
from tests.frontend.rnn.models import models, summary

EXPECTED = json.loads(Path(__file__).with_name("models.json").read_text())
MODELS = models(tf)


@pytest.mark.parametrize("name", MODELS)
def test_model_agrees_with_tensorflow(name):
    got, want = summary(tf, MODELS[name]), EXPECTED[name]
    assert got["variables"] == want["variables"]
    assert got["shapes"] == want["shapes"]
    np.testing.assert_allclose(got["digests"], want["digests"], rtol=2e-4, atol=5e-5)
