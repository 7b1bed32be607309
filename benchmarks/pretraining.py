"""What pretraining is worth: test ROC AUC of one network per head, from four starts.

Each task is pretrained once. Fine-tuning has three seeds with 500 labels, and one with all.

python benchmarks/pretraining.py [TASK ...]
"""

import numpy as np
from common import chosen, labelled_task, print_header, print_row, with_labels

import seqembed as se

SEEDS = range(3)

if __name__ == "__main__":
    print_header("Task", "Labels", "Head", "One-hot", "Random", "word2vec", "word2vec and NAS")
    for task in chosen(["travel_orders", "pisa_clicks"]):  # the others have too few test rows to tell starts apart
        corpus, y, train = labelled_task(task)
        encoder = se.NAS().fit(corpus[train])
        for count in (500, None):
            for head in ("nas", "textcnn", "bilstm"):
                aucs = []
                for seed in SEEDS if count else SEEDS[:1]:
                    starts = [{"word2vec": choice, "pretrain": False} for choice in (False, "random", encoder.wv)]
                    for start in [*starts, {"encoder": encoder}]:
                        model = se.SequenceClassifier(head=head, ensemble=False, seed=seed, **start)
                        model.fit(corpus[train], with_labels(y[train], count))
                        aucs.append(model.evaluate(corpus[~train], y[~train]).loc["model", "auc"])
                print_row([f"`{task}`", count or "all", head, *np.reshape(aucs, (-1, 4)).mean(axis=0)])
