import numpy as np

import graphlift.v1 as tf
from graphlift.lowering.program import Program
from graphlift.lowering.rewrites.chains import LONGEST_CHAIN, chain_ends


def test_a_long_shared_chain_is_broken_and_keeps_every_value():
    x = tf.placeholder(tf.float32, [5])
    links = [x]
    for _ in range(2 * LONGEST_CHAIN + 1):
        links.append(-links[-1])
    stacked = tf.stack(links)
    assert chain_ends(Program([stacked], [], [x]).block.nodes) == set(links[LONGEST_CHAIN::LONGEST_CHAIN])
    values = np.float32([0.1, -0.0, np.inf, 3e38, np.nan])
    last = tf.Session().run(stacked, {x: values})[-1]
    assert last[:4].tobytes() == (-values[:4]).tobytes() and np.isnan(last[4])
