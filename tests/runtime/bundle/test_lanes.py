"""Graphs that run side by side."""

import threading

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgeretina import Screener
from edgeretina_runtime.backends.interface import Graph
from edgeretina_runtime.bundle.lanes import run_in_two_lanes

NAMES = st.lists(st.sampled_from("abcde"), max_size=2)


def graph(name, stage, inputs=(), outputs=()):
    return Graph(name, "", stage, list(inputs), list(outputs))


@given(st.lists(st.tuples(st.sampled_from(["prepare", "network", "interpret"]), NAMES, NAMES), max_size=8))
def test_each_graph_reads_what_it_would_read_in_order(parts):
    graphs = [graph(str(at), *part) for at, part in enumerate(parts)]

    def trace(runner):
        writers, reads = {}, {}

        def run(each):
            reads[each.name] = [writers.get(name) for name in each.inputs]
            writers.update(dict.fromkeys(each.outputs, each.name))

        runner(run)
        return writers, reads

    assert trace(lambda run: run_in_two_lanes(graphs, run)) == trace(lambda run: [*map(run, graphs)])


def test_the_vote_runs_beside_the_next_network():
    both = threading.Barrier(2, timeout=20)
    run_in_two_lanes([graph("vote", "interpret"), graph("diseases", "network")], lambda _: both.wait())
    assert not both.broken


def test_nothing_runs_beside_or_after_a_refusal():
    started = []

    def refuse(each):
        started.append(each.name)
        raise ValueError(each.name)

    with pytest.raises(ValueError, match="check"):
        run_in_two_lanes(
            [graph("check", "interpret", outputs=["refusal"]), graph("prepare", "prepare")], refuse
        )
    assert started == ["check"]


def test_side_by_side_gives_the_tensors_of_running_in_order(demo_pixels):
    screener = Screener(backend="onnxruntime", threads=2)
    assert screener.pipeline.side_by_side
    together = screener.trace(demo_pixels)[1]
    screener.pipeline.side_by_side = False
    np.testing.assert_equal(together, screener.trace(demo_pixels)[1])
