"""What programs that carry their own TPUEstimator rely on."""

import pytest

import graphlift.v1 as tf

tpu = tf.contrib.tpu
inner = tpu.python.tpu


class Recording(tf.python.ops.control_flow_ops.ControlFlowContext):
    def __init__(self):
        super().__init__()
        self.seen = []

    def AddOp(self, op):
        self.seen.append(op.name)


def test_the_context_answers_for_each_mode():
    context = inner.tpu_context._get_tpu_context(tpu.RunConfig(), 8, 4, None, True, False)
    with context.with_mode("train") as training, context.with_mode("eval") as evaluation:
        assert (training.batch_size_for_input_fn, evaluation.batch_size_for_model_fn) == (8, 4)
        assert not training.is_running_on_cpu() and training.is_running_on_cpu(is_export_mode=True)
        assert evaluation.is_running_on_cpu()
        shown = inner.tpu_context.TPUContext(internal_ctx=training, invocation_index=0)
        assert shown.current_input_fn_deployment()[1:] == (0, 1, 1)


def test_several_shards_are_refused_only_with_use_tpu():
    config = tpu.RunConfig(tpu.TPUConfig(num_shards=8))
    with inner.tpu_context._get_tpu_context(config, 8, 8, 8, False, True).with_mode("train") as context:
        assert context.global_batch_size == 8
    with pytest.raises(NotImplementedError, match="num_shards=1"):
        inner.tpu_context._get_tpu_context(config, 8, 8, 8, True, True)


def test_a_subclass_chooses_the_hooks_that_stop_it(tmp_path):
    class Doubling(tf.estimator.Estimator):
        def _convert_train_steps_to_hooks(self, steps, max_steps):
            return super()._convert_train_steps_to_hooks(2 * steps, max_steps)

    def model_fn(features, mode):
        return tf.estimator.EstimatorSpec(
            mode, loss=features, train_op=tf.train.get_global_step().assign_add(1)
        )

    estimator = Doubling(model_fn, tmp_path).train(lambda: tf.constant(0.0), steps=2)
    assert estimator.get_variable_value("global_step") == 4


def test_a_run_that_adds_to_the_eval_step_counts_for_several(tmp_path):
    def model_fn(features, mode):
        more = tf.contrib.training.get_or_create_eval_step().assign_add(2)
        runs, count = tf.metrics.true_positives([True], [True])
        return tf.estimator.EstimatorSpec(
            mode, loss=features, eval_metric_ops={"runs": (runs, tf.group(count, more))}
        )

    assert tf.estimator.Estimator(model_fn, tmp_path).evaluate(lambda: tf.constant(0.0), 6)["runs"] == 2


def test_code_can_tell_that_it_is_built_for_shards_and_for_which(graph):
    is_inside = tf.python.ops.control_flow_util.GraphOrParentsInXlaContext
    found = tpu.shard(lambda: (tf.compiler.tf2xla.python.xla.replica_id(), is_inside(graph)), [], 2)
    assert [x.tolist() for x in tf.Session().run(found)] == [[0, 1], [True, True]] and not is_inside(graph)


def test_a_control_flow_context_sees_the_ops_built_within_it(graph):
    def body(x):
        loop = graph._get_control_flow_context()
        graph._set_control_flow_context(None)
        assert tf.no_op("outside").region is None
        graph._set_control_flow_context(loop)
        return tf.add(x, 1, "inside")

    context = Recording()
    context.Enter()
    tf.while_loop(lambda x: x < 2, body, [0])
    assert graph._get_control_flow_context() is context
    context.Exit()
    tf.no_op("after")
    assert "while/inside" in context.seen and not {"while/outside", "after"} & set(context.seen)
    assert graph._get_control_flow_context() is None


def test_the_ops_of_shards_are_marked_and_their_variables_are_not():
    built = []
    tpu.shard(lambda: built.append(tf.get_variable("v", []) + 1), [], 2)
    mark = inner.tpu._TPU_REPLICATE_ATTR
    assert mark in built[0].op.node_def.attr and mark not in tf.global_variables()[0].op.node_def.attr


def test_the_tracer_is_off_and_cannot_be_asked_for(monkeypatch):
    monkeypatch.setenv("TENSOR_TRACER_FLAGS", "--enable=0")
    assert not inner.tensor_tracer.TensorTracer.is_enabled()
    monkeypatch.setenv("TENSOR_TRACER_FLAGS", "--enable=1")
    with pytest.raises(NotImplementedError, match="TENSOR_TRACER_FLAGS"):
        inner.tensor_tracer.TensorTracer.is_enabled()
