"""Seconds from 3 million simulated GPS points to both graphs of every window."""

import time

from common import print_header, print_row

import seqembed as se
from recipes.simulated_drivers import simulate

if __name__ == "__main__":
    points = simulate(1500, 2000)[0].sort_values("time")  # interleaved, as a fleet reports them
    start = time.perf_counter()
    corpus = se.Corpus.from_events(se.driving_states(points))
    middle = time.perf_counter()
    graphs = [se.transition_graphs(corpus, by, window="5min") for by in ("frequency", "duration")]
    print_header("Points", "Windows", "States and corpus", "Both graphs")
    print_row([f"{len(points):,}", f"{len(graphs[0]):,}", middle - start, time.perf_counter() - middle])
