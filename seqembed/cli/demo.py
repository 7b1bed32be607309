"""``seqembed demo``."""

from .common import Quiet, Seed, import_keras_quietly


def demo(seed: Seed = 0, quiet: Quiet = False) -> None:
    """Run the whole pipeline on synthetic ticketing sessions. Needs no download."""
    from ..data.corpus import Corpus
    from ..data.ticketing import make_ticketing

    events, attributes, truth = make_ticketing(seed=seed)
    corpus = Corpus.from_events(events, attributes=attributes)
    print(f"These ticketing sessions are synthetic, with {(truth['fraud'] != '').sum()} planted frauds.\n{corpus}\n")
    import_keras_quietly()
    from ..estimators.nas import NAS

    nas = NAS(seed=seed, verbose=not quiet).fit(corpus)
    print("\nItems near 'pay':", ", ".join(item for item, _ in nas.wv.most_similar("pay", topn=3)))
    sessions = dict(zip(corpus.ids, corpus, strict=True))
    key = corpus.ids[0]
    print(f"\nEach session is now {nas.dv.vector_size} numbers. The nearest to {key}:")
    for other, similarity in [(key, 1.0), *nas.dv.most_similar(key, topn=2)]:
        print(f"  {other}  {similarity:.3f}  {' > '.join(sessions[other])}")
