"""Small programs with conds, loops and TensorArrays. `programs.json` holds TensorFlow 1.15.5's results.

Each takes `tf`, and `fed`, which makes a placeholder that will be fed the given value. It returns fetches.
"""

import collections

import numpy as np

ROWS = np.float32([[0.1, 0.3], [0.5, 0.7], [0.9, 1.1]])
Pair = collections.namedtuple("Pair", "a b")
PROGRAMS = {}


def program(function):
    PROGRAMS[function.__name__] = function
    return function


def cases(tf):
    return PROGRAMS


def observe(tf, case):
    feeds = {}

    def fed(value, shape=False):
        value = np.asarray(value)
        dtype = {"float64": "float32", "int64": "int32"}.get(value.dtype.name, value.dtype.name)
        slot = tf.placeholder(dtype, value.shape if shape is False else shape)
        feeds[slot] = value
        return slot

    fetches = case(tf, fed)
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        try:
            return session.run(fetches, feeds)
        except tf.errors.OpError as error:
            return type(error).__name__


def repeat(tf, turns, step, start):
    return tf.while_loop(lambda i, _: i < turns, lambda i, x: (i + 1, step(i, x)), (0, start))[1]


def array(tf, size, **options):
    return tf.TensorArray(tf.float32, size, clear_after_read=False, **options)


def with_gradients(tf, y, *xs):
    return [y, [tf.convert_to_tensor(g) for g in tf.gradients(y, list(xs))]]


@program
def nested_conds_have_second_derivatives(tf, fed):
    x = fed(0.5)
    y = tf.cond(x > 0, lambda: tf.cond(x > 1, lambda: x, lambda: x**3 * tf.sin(x)), lambda: tf.sqrt(-x))
    return with_gradients(tf, tf.gradients(y, x)[0], x)


@program
def branches_may_differ_in_shape(tf, fed):
    x = fed([1.0, 2.0])
    return with_gradients(tf, tf.cond(fed(False), lambda: x[:1] ** 2, lambda: tf.tile(x, [2]) ** 3), x)


@program
def a_branch_that_is_not_taken_cannot_fail(tf, fed):
    empty, i = fed(np.zeros((0, 2)), [None, 2]), fed(5)
    return [
        tf.cond(tf.shape(empty)[0] > 0, lambda: empty[0], lambda: tf.zeros(2)),
        tf.cond(i < 2, lambda: tf.gather([1, 2], i) // (i - 5), lambda: 7),
    ]


@program
def only_the_ops_built_in_a_branch_are_conditional(tf, fed):
    count = tf.Variable(0)
    outside = tf.assign_add(count, 10)
    y = tf.cond(fed(False), lambda: tf.assign_add(count, 1) + outside, lambda: tf.constant(7))
    with tf.control_dependencies([y, outside]):
        return [y, count.read_value() + 0]


@program
def case_takes_the_first_true_predicate(tf, fed):
    x, give = fed(2), lambda value: lambda: tf.constant(value)
    return [
        tf.case([(x > 5, give(0)), (x > 0, give(1)), (x > 1, give(2))], give(3)),
        tf.switch_case(-x, {0: give(1), 1: give(2)}, give(9)),
        tf.switch_case(x, [lambda: [x], lambda: [x + 1]]),
    ]


@program
def an_exclusive_case_fails_on_two_true_predicates(tf, fed):
    x = fed(2)
    return tf.case([(x > 0, lambda: x), (x > 1, lambda: -x)], lambda: x, exclusive=True)


@program
def data_decides_the_number_of_turns(tf, fed):
    x = fed(1.3)
    return with_gradients(tf, tf.while_loop(lambda a: a < 3, lambda a: a * x, [x]), x)


@program
def maximum_iterations_bounds_a_loop(tf, fed):
    x = fed(1.3)
    ys = [tf.while_loop(lambda a: a < 3, lambda a: a * x, [x], maximum_iterations=n) for n in (0, 2, 20)]
    return with_gradients(tf, ys, x)


@program
def an_inner_loop_takes_as_many_turns_as_the_outer_counter(tf, fed):
    x = fed(1.1)
    return with_gradients(tf, repeat(tf, 3, lambda i, a: repeat(tf, i, lambda _, b: b * x, a), x), x)


@program
def a_loop_runs_inside_a_branch(tf, fed):
    x = fed(1.3)
    return with_gradients(tf, tf.cond(x > 0, lambda: repeat(tf, 2, lambda _, a: a * a, x), lambda: x), x)


@program
def a_growing_tensor_has_a_gradient(tf, fed):
    x, loose = fed([1.0, 2.0]), (tf.TensorShape([]), tf.TensorShape([None]))
    grow = lambda i, a: (i + 1, tf.concat([a, a[-2:] * x], 0))
    return with_gradients(tf, tf.while_loop(lambda i, _: i < 2, grow, (0, x), loose)[1], x)


@program
def counters_step_either_way_and_wrap_around(tf, fed):
    return [
        tf.while_loop(lambda i, n: i >= 0, lambda i, n: [i - 3, n + 1], [7, 0]),
        tf.while_loop(lambda i, j: i < j, lambda i, j: [i + 1, j - 1], [0, 10]),
        tf.while_loop(lambda i, n: i < 250, lambda i, n: [i + 100, n + 1], [tf.constant(0, tf.uint8), 0]),
    ]


@program
def a_lone_nested_variable_stays_in_its_list(tf, fed):
    go, swap = lambda p: p.a < 1, lambda p: Pair(p.b, p.a)
    return [
        tf.while_loop(go, lambda p: [swap(p)], [Pair(0, 1)]),
        tf.while_loop(go, swap, [Pair(0, 1)], maximum_iterations=2),
    ]


@program
def a_body_updates_variables(tf, fed):
    ref, resource = tf.Variable(0), tf.Variable(0, use_resource=True)

    def body(i, total):
        with tf.control_dependencies([tf.assign_add(ref, i + 1), resource.assign_add(2)]):
            return i + 1, total + ref.read_value() * resource

    return tf.while_loop(lambda i, _: i < 3, body, (0, 0), parallel_iterations=1)


@program
def a_gradient_is_taken_inside_a_body(tf, fed):
    x = fed(3.0)
    return with_gradients(tf, repeat(tf, 3, lambda _, a: a - 0.1 * tf.gradients(a**2 * x, a)[0], x), x)


@program
def rows_gathered_in_a_loop_get_a_sparse_gradient(tf, fed):
    table = tf.Variable(ROWS)
    y = repeat(tf, fed(2), lambda i, a: a + tf.reduce_sum(tf.gather(table, [i, 0]) ** 2), 0.0)
    assert isinstance(tf.gradients(y, table)[0], tf.IndexedSlices)
    return with_gradients(tf, y, table)


@program
def a_failed_assertion_ends_an_endless_loop(tf, fed):
    def body(i):
        with tf.control_dependencies([tf.Assert(i < 2, [i])]):
            return i + 1

    return tf.while_loop(lambda i: True, body, [0])


@program
def a_body_calls_python(tf, fed):
    x, as_float = fed(2.0), lambda i: tf.reshape(tf.py_func(np.float32, [i], tf.float32), [])
    return with_gradients(tf, repeat(tf, 3, lambda i, a: a * x + as_float(i), x), x)


@program
def a_scan_runs_inside_a_map(tf, fed):
    x, w = fed(ROWS, [None, None]), tf.Variable(2.0)
    return with_gradients(tf, tf.map_fn(lambda row: tf.scan(lambda a, b: tf.sin(a * w) * b, row), x), x, w)


@program
def map_and_scan_keep_nesting(tf, fed):
    x = fed(ROWS)
    return [
        tf.map_fn(lambda d: (d["x"] * 2, d["i"] + 1), {"x": x, "i": fed([1, 2, 3])}, (tf.float32, tf.int32)),
        tf.scan(lambda a, b: (a[0] * b, a[1] + b[0]), x, (tf.ones(2), 0.0), reverse=True),
    ]


@program
def folds_go_both_ways(tf, fed):
    x, step = fed(ROWS), lambda a, b: a * b + b
    return with_gradients(tf, tf.foldl(step, x) + 2 * tf.foldr(step, x), x)


@program
def no_rows_give_no_rows(tf, fed):
    x = fed(np.zeros((0, 2)), [None, 2])
    return [tf.shape(tf.map_fn(tf.sin, x)), tf.foldl(tf.add, x, tf.ones(2))]


@program
def a_mapped_function_slices_by_data(tf, fed):
    x = fed(ROWS)
    y = tf.map_fn(lambda e: tf.reduce_sum(e[0][: e[1]] ** 2), (x, fed([1, 2, 0])), tf.float32)
    return with_gradients(tf, y, x)


@program
def strings_are_mapped_and_folded(tf, fed):
    words = tf.constant(["a", "bc"])
    return [tf.strings.length(tf.map_fn(lambda s: s + "x", words)), tf.equal(tf.foldr(tf.add, words), "bca")]


@program
def scatter_and_gather_have_gradients(tf, fed):
    x = fed(ROWS)
    return with_gradients(tf, array(tf, 4).scatter([3, 0, 1], x).write(2, x[0] * 3).gather([3, 3, 2]) ** 2, x)


@program
def an_element_that_a_branch_skips_is_zero(tf, fed):
    x = fed(ROWS)
    maybe = lambda i, a: tf.cond(i > 0, lambda: a.write(i, x[i] ** 2), lambda: a)
    return with_gradients(tf, repeat(tf, 3, maybe, array(tf, 3)).stack(), x)


@program
def a_dynamic_array_is_read_while_it_grows(tf, fed):
    x = fed(1.5)
    start = array(tf, 1, dynamic_size=True).write(0, x)
    return with_gradients(tf, repeat(tf, 3, lambda i, a: a.write(i + 1, a.read(i) * x), start).stack(), x)


@program
def elements_may_differ_in_shape(tf, fed):
    x = fed(ROWS)
    pieces = repeat(tf, 2, lambda i, a: a.write(i, x[: i + 1]), array(tf, 2, infer_shape=False))
    return with_gradients(tf, [pieces.concat(), pieces.read(0) * 2, pieces.gather([1])], x)


@program
def split_pieces_have_gradients(tf, fed):
    x = fed(ROWS)
    pieces = array(tf, 2, infer_shape=False).split(x, [1, 2])
    return with_gradients(tf, [pieces.read(0) ** 2, pieces.read(1) * 3], x)


@program
def an_empty_dynamic_array_joins_to_no_rows(tf, fed):
    return tf.shape(array(tf, 0, dynamic_size=True, element_shape=[None, 2]).concat())


@program
def an_array_is_rebuilt_from_its_handle_and_flow(tf, fed):
    first = array(tf, 3).unstack(fed([1.0, 2.0]))
    return tf.TensorArray(tf.float32, handle=first.handle, flow=first.flow).write(2, 5.0).stack()


@program
def an_array_changes_in_place_behind_a_control_dependency(tf, fed):
    old = array(tf, 1, element_shape=[])
    with tf.control_dependencies([old.write(0, 5.0).flow]):
        return old.read(0)


@program
def a_branch_that_returns_an_op_gives_the_predicate(tf, fed):
    return [tf.cond(fed(flag), tf.no_op, tf.no_op) for flag in (True, False)]


@program
def set_shape_in_a_body_leaves_the_invariant_alone(tf, fed):
    def body(i, x):
        doubled = tf.tile(x, [2])
        x.set_shape([2])
        return i + 1, doubled

    return tf.size(tf.while_loop(lambda i, _: i < 1, body, (0, fed([1.0, 2.0], [None])))[1])


MISUSES = {
    "a_second_write_in_a_loop": lambda tf, fed, a: repeat(tf, 2, lambda i, a: a.write(i // 2, 1.0), a),
    "a_second_write_by_scatter": lambda tf, fed, a: a.scatter(fed([0, 0]), [1.0, 2.0]),
    "a_write_after_unstack": lambda tf, fed, a: a.unstack(fed([1.0, 2.0])).write(0, 2.0),
    "a_write_past_the_end": lambda tf, fed, a: a.write(fed(2), 1.0),
    "a_write_before_the_start": lambda tf, fed, a: a.scatter(fed([-1]), [1.0]),
    "a_read_past_the_end": lambda tf, fed, a: a.write(1, a.write(0, 1.0).read(fed(2))),
    "a_split_into_too_few": lambda tf, fed, a: a.split(fed([1.0]), [1]),
    "a_write_of_another_shape": lambda tf, fed, a: array(tf, 1, element_shape=[2]).write(0, fed([1.0], None)),
    "stacking_nothing_of_unknown_shape": lambda tf, fed, a: array(tf, 0),
}
for _name, _misuse in MISUSES.items():
    PROGRAMS[f"{_name}_fails"] = lambda tf, fed, misuse=_misuse: misuse(tf, fed, array(tf, 2)).stack()
