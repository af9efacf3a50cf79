"""Builds and runs a seed's graph, and notes what happens. As a program, it does so under TensorFlow."""

import contextlib
import gc
import importlib
import os
import pickle
import sys

import numpy as np

from tests.random_graphs.generator import RandomGraph

RUNS = 3
SPECIAL_RUN = 2  # The one whose inputs have infinities and NaN.


def _failure(error):
    return {"error": type(error).__name__, "message": str(getattr(error, "message", error))[:300]}


def _plain(value):
    value = np.asarray(value, object if isinstance(value, bytes) else None)
    return value.astype("float32") if value.dtype.name == "bfloat16" else value


def _shape(x):
    return None if x is None or x.shape.ndims is None else x.shape.as_list()


def _declared(result):
    tensor = result.tensor
    return {
        "step": result.step,
        "dtype": None if tensor is None else tensor.dtype.base_dtype.name,
        "shape": _shape(tensor),
        "source shape": _shape(result.source),
        "dtypes": sorted(result.dtypes),
    }


def observe(tf, seed, open_session, pinned=None, orders=2, **options):
    """What the graph declares, and the values or the error of each run.

    With `pinned`, the runs of another observation, each step takes its operands from there.
    """
    with tf.Graph().as_default():
        graph = RandomGraph(tf, seed, **options)
        try:
            graph.build(orders)
        except (ValueError, TypeError, LookupError, NotImplementedError) as error:
            return {"story": graph.story, **_failure(error)}
        seen = {"story": graph.story, "results": [_declared(x) for x in graph.results], "runs": []}
        seen["links"] = sorted(set(graph.links.values()))
        fetches = {i: x.tensor for i, x in enumerate(graph.results) if x.tensor is not None}
        variables = tf.global_variables()
        start = [variable.initializer for variable in variables]
        with open_session() as session:
            for run in range(RUNS):
                if variables and (run == 0 or "error" in seen["runs"][-1]):
                    session.run(start)  # A write with no stated order may or may not precede a failure.
                feeds = graph.feeds(run == SPECIAL_RUN)
                if pinned and "values" in pinned[run]:
                    feeds.update({link: pinned[run]["values"][i] for link, i in graph.links.items()})
                try:
                    values = (
                        session.run([fetches, graph.effects], feeds)[0] if fetches or graph.effects else {}
                    )
                    outcome = {"values": {i: _plain(value) for i, value in values.items()}}
                except (tf.errors.OpError, ValueError) as error:
                    outcome = _failure(error)
                outcome["variables"] = [_plain(x) for x in session.run(variables)] if variables else []
                seen["runs"].append(outcome)
        return seen


def collect_rarely():
    """Spare the garbage collector from going over the imported modules again and again."""
    gc.freeze()
    gc.set_threshold(50_000)


def read_records(path):
    """The observations in a file, by seed. That of a seed at which TensorFlow crashed is None."""
    records = {}
    with contextlib.suppress(FileNotFoundError, EOFError), open(path, "rb") as stream:
        while True:
            records.update(pickle.load(stream))
    return records


def _record(tf, seeds, path):
    # The graph optimizer is off: it takes most of the time, and turns `0 * x` into 0 even for NaN.
    config = tf.ConfigProto(inter_op_parallelism_threads=-1, intra_op_parallelism_threads=1)
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    config.graph_options.optimizer_options.opt_level = tf.OptimizerOptions.L0
    with open(path, "ab", buffering=0) as stream:
        for seed in seeds:
            stream.write(pickle.dumps({seed: None}))
            for orders in (2, 1, 0):  # A gradient that TensorFlow cannot build is left out.
                seen = observe(tf, seed, lambda: tf.Session(config=config), orders=orders)
                if not ("error" in seen and "gradient" in seen["story"]):
                    break
            stream.write(pickle.dumps({seed: dict(seen, orders=orders)}))


def main(path, *seeds):
    """Add the seeds to the file. Some empty tensors crash TensorFlow, so a child does the work."""
    tf = importlib.import_module("tensorflow").compat.v1
    tf.logging.set_verbosity(tf.logging.ERROR)
    while True:
        left = sorted(set(map(int, seeds)) - set(read_records(path)))
        if not left:
            return
        if os.fork() == 0:
            collect_rarely()
            _record(tf, left, path)
            os._exit(0)
        if os.WEXITSTATUS(os.wait()[1]):
            sys.exit(1)


if __name__ == "__main__":
    main(*sys.argv[1:])
