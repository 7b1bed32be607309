"""Find failing blocks in the HDFS log, without labels.

Data: hdfs_train (normal blocks), hdfs_test_abnormal and, if it is there, hdfs_test_normal, each with a block's event
numbers on every line. The log is by Xu et al. (SOSP 2009), from Loghub (https://github.com/logpai/loghub), for
research use. Anomalies are sampled down to about their share of the whole log, 3%.
"""

import numpy as np
from common import compare, find, parser, print_reasons

import seqembed as se
from seqembed import baselines

MOST_NORMAL, ANOMALY_SHARE = 20_000, 0.03


def main() -> None:
    args = parser(__doc__).parse_args()
    rng = np.random.default_rng(args.seed)
    normal_files = [find(args.data, "hdfs_train"), *args.data.rglob("hdfs_test_normal")]
    normal, failing = (
        rng.permutation(
            np.array([line for path in files for line in path.read_text().splitlines() if line.strip()], object)
        )
        for files in (normal_files, [find(args.data, "hdfs_test_abnormal")])
    )
    normal = normal[:MOST_NORMAL]
    failing = failing[: max(1, round(len(normal) * ANOMALY_SHARE))]
    corpus = se.Corpus(map(str.split, [*normal, *failing]))
    print(corpus)

    detector = se.OutlierDetector(seed=args.seed, verbose=True).fit(corpus)
    print_reasons(detector, corpus)
    scores = {
        "seqembed": detector.outlier_scores_,
        "Markov chain": baselines.markov_surprise(corpus),
        "k-NN on embeddings": se.OutlierDetector(method="knn", seed=args.seed).fit(corpus).outlier_scores_,
    }
    compare(np.arange(len(corpus)) >= len(normal), scores, args.out / "hdfs.png")


if __name__ == "__main__":
    main()
