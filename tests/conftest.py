import os

# Two test processes run side by side. The kernels still get two threads each, so that their sharing is tested.
os.environ.update(OMP_NUM_THREADS="1", OMP_WAIT_POLICY="passive", TF_NUM_INTRAOP_THREADS="1", NUMBA_NUM_THREADS="2")

import numpy as np
import pytest
from hypothesis import settings

import seqembed as se

settings.register_profile("quick", max_examples=40, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def tables():
    """Ticketing sessions with every kind of input: times, a value, and categorical, numeric and date attributes."""
    events, attributes, truth = se.make_ticketing(300, fraud_share=0)
    rng = np.random.default_rng(0)
    events["price"] = rng.lognormal(3, 1, len(events)).round(2)
    attributes["age"] = rng.integers(18, 80, len(attributes))
    attributes["joined"] = np.datetime64("2020-01-01") + rng.integers(0, 1000, len(attributes))
    return events, attributes, truth


@pytest.fixture(scope="session")
def corpus(tables):
    return se.Corpus.from_events(tables[0], values=["price"], attributes=tables[1])


@pytest.fixture(scope="session")
def nas(corpus):
    return se.NAS(24, epochs=6).fit(corpus)


@pytest.fixture(scope="session")
def sentences(corpus):
    return list(corpus)


@pytest.fixture(scope="session")
def plain_nas(sentences):
    return se.NAS(16, epochs=6).fit(sentences)


@pytest.fixture(scope="session")
def detector(corpus):
    return se.OutlierDetector(se.NAS(16, epochs=8)).fit(corpus)


@pytest.fixture(scope="session")
def collective(corpus):
    return se.CollectiveEncoder(12, epochs=2, timezone="Asia/Tokyo").fit(corpus)


@pytest.fixture(scope="session")
def dynamic(corpus):
    return se.DynamicEncoder(12, epochs=4).fit(corpus)


@pytest.fixture(scope="session")
def structured(corpus):
    return se.StructuredEncoder(12, epochs=4, max_nodes=16).fit(corpus)


@pytest.fixture(scope="session")
def graph_detector(corpus):
    return se.OutlierDetector(se.DynamicEncoder(12, epochs=2)).fit(corpus)


@pytest.fixture(scope="session")
def segmenter(nas, corpus):
    return se.Segmenter(nas).fit(corpus)


@pytest.fixture(scope="session")
def roles(corpus, tables):
    return corpus.align(tables[2], "role")


@pytest.fixture(scope="session")
def classifier(nas, corpus, roles):
    return se.SequenceClassifier(nas, epochs=3, class_weight={"admin": 2}).fit(corpus, roles)


@pytest.fixture(scope="session")
def textcnn(corpus, roles):
    return se.SequenceClassifier(head="textcnn", ensemble=False, epochs=3).fit(corpus, roles == "agent")


@pytest.fixture(scope="session")
def regressor(corpus):
    return se.SequenceRegressor(head="bilstm", epochs=2).fit(corpus, corpus.lengths)
