"""MonitoredSession: its hooks' fetches, its compiles, its errors and its recovery."""

import pytest

import graphlift.v1 as tf
from graphlift.runtime import steps
from tests.training.models import scalars


class Asking(tf.train.SessionRunHook):
    """Makes the same request at every `period`th run, and keeps what it gets."""

    def __init__(self, fetches=None, feeds=None, period=1):
        self.request, self.period, self.got = tf.train.SessionRunArgs(fetches, feeds), period, []
        self.ended = False

    def before_run(self, context):
        return None if len(self.got) % self.period else self.request

    def after_run(self, context, values):
        self.got.append(values.results)

    def end(self, session):
        self.ended = True


def test_logging_and_scalar_summaries_cost_no_second_compile(tmp_path, monkeypatch):
    compiled, compile_segment = [], steps.compile_segment
    monkeypatch.setattr(
        steps, "compile_segment", lambda *a: compiled.append(compile_segment(*a)) or compiled[-1]
    )
    weight, x = tf.Variable(4.0), tf.placeholder(tf.float32, [None])
    errors = weight * x
    loss = tf.reduce_sum(errors)
    train = tf.train.GradientDescentOptimizer(0.5).minimize(loss, tf.train.create_global_step())
    tf.summary.scalar("loss", loss)
    tf.summary.scalar("largest", tf.reduce_max(errors))
    asking = Asking({"half": loss / 2}, period=2)
    with tf.train.MonitoredTrainingSession(
        checkpoint_dir=str(tmp_path), hooks=[asking], save_summaries_steps=3
    ) as session:
        for _ in range(5):
            session.run(train, {x: [0.5, 1.5]})
    assert sum(executable.call is not None for executable in compiled) == 1
    assert asking.got == [{"half": 4}, None, {"half": 2}, None, {"half": 0}]
    assert scalars(tmp_path, "loss") == {1: 8, 4: 2}
    assert scalars(tmp_path, "largest") == {1: 6, 4: 1.5}


def test_fetches_with_an_effect_run_only_when_they_are_asked_for():
    counter = tf.Variable(0)
    item = tf.data.Dataset.range(9).make_one_shot_iterator().get_next()
    with tf.control_dependencies([counter.assign_add(10)]):
        guarded = tf.constant(1) + 1
    asking = Asking([item + 1, guarded], period=3)
    with tf.train.MonitoredSession(hooks=[asking]) as session:
        for _ in range(4):
            session.run([])
        assert session.run(counter) == 20
    assert [got for got in asking.got if got] == [[1, 2], [2, 2]]


def test_a_fetch_that_suits_only_full_batches_does_not_fail_a_short_one():
    x = tf.placeholder(tf.float32, [None])
    total, asking = tf.reduce_sum(x), Asking(tf.reshape(x, [2]), period=2)
    with tf.train.MonitoredSession(hooks=[asking]) as session:
        assert [session.run(total, {x: batch}) for batch in ([1, 2], [5])] == [3, 5]
    assert list(asking.got[0]) == [1, 2]


def test_a_hook_and_the_caller_see_one_draw():
    noise = tf.random.uniform([], seed=1)
    asking = Asking(tf.summary.scalar("noise", noise))
    with tf.train.MonitoredSession(hooks=[asking]) as session:
        draws = [session.run(noise) for _ in range(2)]
    assert [tf.Summary.FromString(got).value[0].simple_value for got in asking.got] == draws
    assert draws[0] != draws[1]


@pytest.mark.parametrize(("hooks", "own", "phrase"), [(2, False, "two hooks"), (1, True, "and user")])
def test_a_tensor_may_be_fed_once(hooks, own, phrase):
    x = tf.placeholder(tf.int32, [])
    with tf.train.MonitoredSession(hooks=[Asking(feeds={x: 1}) for _ in range(hooks)]) as session:  # noqa: SIM117
        with pytest.raises(RuntimeError, match=phrase):
            session.run(x, {x: 2} if own else None)


def test_an_error_skips_the_end_of_hooks_and_frees_the_graph(graph):
    asking = Asking()
    with pytest.raises(KeyError), tf.train.MonitoredSession(hooks=[asking]) as session:
        assert graph.finalized and type(session._sess._sess._sess._sess) is tf.Session
        raise KeyError
    assert not asking.ended and not graph.finalized and session.should_stop()
    with pytest.raises(RuntimeError, match="already closed"):
        session.close()


def test_an_aborted_run_is_repeated_from_the_last_checkpoint(tmp_path):
    increment, failures = tf.train.create_global_step().assign_add(1), [None, None, None, "preempted"]

    class Failing(tf.train.SessionRunHook):
        def before_run(self, context):
            if failures and (reason := failures.pop(0)):
                raise tf.errors.AbortedError(None, None, reason)

    with tf.train.MonitoredTrainingSession(
        checkpoint_dir=str(tmp_path), hooks=[Failing()], save_checkpoint_steps=2
    ) as session:
        assert [session.run(increment) for _ in range(5)] == [1, 2, 3, 3, 4]


def test_the_error_of_a_queue_thread_is_raised_and_not_the_end_of_input():
    queue = tf.FIFOQueue(1, tf.int32, ())
    tf.train.add_queue_runner(
        tf.train.QueueRunner(queue, [queue.enqueue(tf.strings.to_number("x", tf.int32))])
    )
    item = queue.dequeue()
    with pytest.raises(tf.errors.InvalidArgumentError), tf.train.MonitoredSession() as session:
        session.run(item)


def test_a_step_function_runs_with_and_without_hooks_and_may_stop():
    asking, seen = Asking(tf.constant(1)), []
    value = tf.constant(2)

    def step(step_context):
        seen.extend([step_context.session.run(value), step_context.run_with_hooks(value)])
        step_context.request_stop()

    with tf.train.SingularMonitoredSession([asking]) as session:
        session.run_step_fn(step)
        seen.append("not reached")
    assert seen == [2, 2] and asking.got == [1] and asking.ended


def test_a_scaffold_initializes_only_what_no_checkpoint_gives(tmp_path):
    def start():
        with tf.Graph().as_default():
            tf.train.create_global_step()
            weight = tf.Variable(0.0)
            local = tf.Variable(weight + 1, collections=[tf.GraphKeys.LOCAL_VARIABLES])
            scaffold = tf.train.Scaffold(init_fn=lambda _, session: weight.load(values.pop(), session))
            with tf.train.MonitoredTrainingSession(
                checkpoint_dir=str(tmp_path), scaffold=scaffold
            ) as session:
                return session.run([weight, local])

    values = [7.0, 3.0]
    assert start() == start() == [3, 4]


def test_a_model_that_is_not_ready_names_its_variables():
    tf.Variable(1, name="forgotten")
    with pytest.raises(RuntimeError, match="Variables not initialized: forgotten"):
        tf.train.MonitoredSession(tf.train.ChiefSessionCreator(tf.train.Scaffold(init_op=tf.no_op())))


def test_a_worker_does_not_wait_for_a_chief_that_cannot_come():
    tf.Variable(1)
    with pytest.raises(tf.errors.DeadlineExceededError, match="no chief"):
        tf.train.MonitoredTrainingSession(is_chief=False)


def test_the_error_of_a_thread_stops_the_loop_and_is_raised_at_the_close():
    class Failing(tf.train.SessionRunHook):
        def after_create_session(self, session, coord):
            coord.request_stop(KeyError("lost"))

    session = tf.train.MonitoredSession(hooks=[Failing()])
    assert session.should_stop()
    with pytest.raises(KeyError, match="lost"):
        session.close()
