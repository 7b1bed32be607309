"""The blog's TextCNN and BiLSTM in stock Keras, beside seqembed's heads, on pisa_clicks.

    python benchmarks/blog.py [textcnn] [bilstm]

Both sides read items alone, train on the same four fifths of the training split and are scored on the test split.
The blog's time runs to its best epoch and leaves out word2vec and scoring; ours is the whole of `fit`.
"""

import time
from collections.abc import Callable

import keras
import numpy as np
from common import chosen, labelled_task, print_header, print_row
from gensim.models import Word2Vec
from keras import layers
from sklearn.metrics import roc_auc_score

import seqembed as se

EPOCHS = {"textcnn": 5, "bilstm": 2}


def blog_model(head: str, matrix: np.ndarray) -> keras.Model:
    tokens = keras.Input((50,), dtype="int32")
    x = layers.Embedding(*matrix.shape, weights=[matrix])(tokens)
    if head == "bilstm":
        x, optimizer = layers.Bidirectional(layers.LSTM(256, dropout=0.2, recurrent_dropout=0.2))(x), "adam"
    else:
        firsts = [layers.Conv1D(64, width, activation="relu")(x) for width in (2, 3, 5, 8)]
        x = layers.Concatenate()([layers.Flatten()(layers.Conv1D(32, 2, activation="relu")(first)) for first in firsts])
        x = layers.Dropout(0.8)(x)
        for size in (1024, 256):
            x = layers.Dropout(0.5)(layers.Dense(size, "relu")(x))
        optimizer = keras.optimizers.SGD(keras.optimizers.schedules.InverseTimeDecay(0.01, 1, 1e-4), momentum=0.8)
    model = keras.Model(tokens, layers.Dense(1, "sigmoid")(x))
    model.compile(optimizer, "binary_crossentropy")
    return model


class EpochTimer(keras.callbacks.Callback):
    """From an epoch's start to its last update, so that neither side's scoring counts."""

    def __init__(self, seconds: list[float]) -> None:
        super().__init__()
        self.seconds = seconds

    def on_epoch_begin(self, epoch: int, logs: object = None) -> None:
        self.start = time.perf_counter()
        self.seconds.append(0)

    def on_train_batch_end(self, batch: int, logs: object = None) -> None:
        self.seconds[-1] = time.perf_counter() - self.start


def timed(work: Callable[[], se.SequenceClassifier]) -> tuple[se.SequenceClassifier, float]:
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def compare(head: str) -> None:
    full, y, train = labelled_task("pisa_clicks")
    rows, valid = se.Corpus(list(full)), np.arange(train.sum()) % 5 == 0
    fit = np.flatnonzero(train)[~valid]
    wv = Word2Vec(rows[fit], vector_size=300, window=2, min_count=1).wv
    x = keras.utils.pad_sequences([[wv.key_to_index.get(item, -1) + 1 for item in row] for row in rows], 50)
    model, theirs, aucs = blog_model(head, np.vstack([np.zeros(300), wv.vectors])), [], []
    for _ in range(EPOCHS[head]):
        model.fit(x[fit], y[fit], batch_size=64, verbose=0, callbacks=[EpochTimer(theirs)])
        aucs.append(roc_auc_score(y[~train], model.predict(x[~train], batch_size=512, verbose=0)))

    def ours(callbacks: list[keras.callbacks.Callback], **options: object) -> se.SequenceClassifier:
        classifier = se.SequenceClassifier(head=head, ensemble=False, **options)
        return classifier.fit(rows[train], y[train], validation=valid, callbacks=callbacks)

    epochs: list[float] = []
    ours([EpochTimer(epochs)], preset="blog", epochs=2)
    default, seconds = timed(lambda: ours([]))
    auc, to_best = default.evaluate(rows[~train], y[~train]).loc["model", "auc"], sum(theirs[: np.argmax(aucs) + 1])
    cells = [head, f"{min(theirs):.0f} s", f"{min(epochs):.1f} s (**{min(theirs) / min(epochs):.1f}x**)"]
    print_row(
        [*cells, f"{max(aucs):.3f} in {to_best:.0f} s", f"{auc:.3f} in {seconds:.0f} s (**{to_best / seconds:.0f}x**)"]
    )
    if head == "bilstm":
        seconds = timed(lambda: se.SequenceClassifier().fit(full[train], y[train]))[1]
        print(f"\nThe default classifier, on all inputs and with pretraining and trees: {seconds:.0f} s.")


if __name__ == "__main__":
    print_header("Head", "Blog's epoch", '`preset="blog"` epoch', "Blog's best AUC", "Our default head")
    for name in chosen(list(EPOCHS)):
        compare(name)
