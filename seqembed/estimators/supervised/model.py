"""What the classifier and the regressor share: pretraining, fine-tuning over folds, trees and the blend."""

import copy
import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone

from ...data.arrays import Array
from ...data.conventions import reread
from ...data.corpus import Corpus, as_corpus
from ...data.encoded import Encoded
from ...data.features import Features
from ...data.names import matching
from ...errors import InputError, require_choice
from ...networks import finetuning
from ...networks.architecture import Architecture, Weights
from ...networks.finetuning import Examples
from ...networks.heads import BLOG_WINDOW, Head
from ...progress import progress
from ..base import KeepsEncoder, require_between, require_count, training_corpus
from ..callbacks import refuse_saving
from ..label_copies import without_label_copies
from ..nas import NAS
from ..resuming import Folder, resuming
from ..storage import State
from ..word2vec import supplied
from . import attribution
from .ensemble import Ensemble
from .fitting import Plan, Tuning, fit_ensembles
from .starting import Start, features_for_labels
from .targets import FOLDS, audit_folds, deal_folds, group_codes, label_table, past_rows, validation_mask
from .trees import lightgbm

logger = logging.getLogger(__name__)
_SEEDS_PER_SPLIT = 3
_KEPT_OUTPUTS = 20_000  # held-out ones, for the report's curves
Labelled = tuple[Corpus, pd.DataFrame]  # sequences, and their `label_table` with each one's group


class SupervisedModel(KeepsEncoder):
    """Subclasses say how labels become targets, and how outputs become predictions."""

    def __init__(
        self,
        encoder: NAS | None = None,
        head: str = "nas",
        word2vec: Any = None,
        ensemble: bool | str = "auto",
        seed: int | None = 0,
        *,
        preset: str | None = None,
        cell: str = "lstm",
        pretrain: bool | str = "auto",
        freeze: str | None = None,
        epochs: int | str = "auto",
        batch_size: int | str = "auto",
        learning_rate: float | str = "auto",
        engine: str = "auto",
        verbose: bool | int = False,
    ) -> None:
        self.encoder = encoder
        self.head = head
        self.word2vec = word2vec
        self.ensemble = ensemble
        self.seed = seed
        self.preset = preset
        self.cell = cell
        self.pretrain = pretrain
        self.freeze = freeze
        self.epochs = epochs
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.engine = engine
        self.verbose = verbose

    def fit(
        self,
        corpus: Any,
        y: Any,
        groups: Any = None,
        validation: Any = None,
        *,
        sample_weight: Any = None,
        callbacks: Sequence[Any] = (),
        checkpoint: Folder = None,
    ) -> Self:
        """Pretrain on all sequences, and learn from those whose ``y`` is not missing.

        Parameters
        ----------
        y : a label per sequence, by position; or a Series indexed by id.
        groups : rows that inner folds keep together. The default is the rows of one id.
        validation : rows to stop and calibrate by, instead of inner folds, and never to train on: a mask, positions,
            a pair ``(corpus, y)``, or a time from which on rows are held out.
        sample_weight : a weight per sequence.
        callbacks : Keras's, for each network's fine-tuning.
        checkpoint : as for `NAS`.
        """
        self._check()
        refuse_saving(callbacks)
        corpus, table = self._labelled(training_corpus(corpus), y, groups, sample_weight)
        fitted = copy.copy(self)  # so that a failed fit leaves this one as it was
        with resuming(checkpoint, self, corpus, y, groups, validation, sample_weight):
            fitted._fit(*_set_apart(corpus, table, validation), callbacks)
        self.__dict__.update(vars(fitted))
        return self

    @property
    def features_(self) -> Features:  # type: ignore[override]
        return self._ensemble.features

    @property
    def networks_(self) -> list[Weights]:
        return self._ensemble.networks

    def _labelled(self, corpus: Corpus, y: Any, groups: Any, weight: Any) -> Labelled:
        """A label never predicts itself: its column goes, by its name and by its content."""
        name, known = str(getattr(y, "name", None) or ""), getattr(self.encoder, "features_", None)
        table = label_table(corpus, y, weight).assign(group=group_codes(corpus, groups))
        corpus, copies = without_label_copies(corpus.without(name), table["y"].where(table["used"]))
        if known is None:
            return corpus, table
        for column in (name, *copies):
            if matching(column, [*known.attribute_names, *known.values]):
                raise InputError(
                    f"The encoder was fitted on the label's column, {column!r}. Fit it again without that column."
                )
        return Corpus.from_contents(reread(corpus.contents, known.conventions)), table

    def _fit(self, train: Labelled, apart: Labelled | None, callbacks: Sequence[Any]) -> None:
        """Fit the model and, beside it, smaller ones that each leave out some rows, on which `held_out_` is taken."""
        rng, (corpus, table) = np.random.default_rng(self.seed), train
        self._learn_labels(table[table["used"]], None if apart is None else apart[1][apart[1]["used"]])
        encoder = self._usable_encoder([train] if apart is None else [train, apart])
        plans, audited = (
            self._by_folds(encoder, train, rng) if apart is None else self._by_split(encoder, train, apart, rng)
        )
        plans[0] = replace(plans[0], callbacks=callbacks, refit=apart is None and not self.ensemble)
        if self.preset == "blog" and (long := int((plans[0].examples.data.lengths > BLOG_WINDOW + 1).sum())):
            logger.warning("The blog's preset reads the last %d events: %d sequence(s) are longer.", BLOG_WINDOW, long)
        options = {name: getattr(self, name) for name in ("epochs", "batch_size", "learning_rate")}
        tuning = Tuning(options, self.engine, self.freeze, self._has_trees, self._metrics, self.verbose)
        (self._ensemble, *audits), self.history_ = fit_ensembles(plans, tuning, rng)
        self._audit(audits, audited)
        self.columns_ = corpus.contents.columns
        self.cutoff_ = None if corpus.contents.cutoffs is None else corpus.contents.cutoffs[0]

    def _by_folds(
        self, encoder: NAS | None, train: Labelled, rng: np.random.Generator
    ) -> tuple[list[Plan], list[Labelled]]:
        """The model's plan and then each audit's; and the rows that each audit leaves out."""
        from ...networks.lanes import fit_together, side_by_side  # imports TensorFlow, which takes seconds

        corpus, table = train
        used = table[table["used"]]
        stops = [deal_folds(used, rng)[: FOLDS if self.ensemble else 1]]
        left_out = [table["group"].isin(used["group"][mask]).to_numpy() for mask in audit_folds(used, rng, FOLDS, 3)]
        parts = [train, *((corpus[~mask], table[~mask]) for mask in left_out)]
        stops += [deal_folds(rest[rest["used"]], rng)[:1] for _, rest in parts[1:]]
        # Rows that know nothing of each other's future may share one pretraining, which reads no labels.
        has_future = corpus.contents.cutoffs is not None or table["group"].duplicated().any()
        streams = rng.spawn(len(parts))
        is_small = fit_together(len(corpus.contents.codes), len(corpus.contents.items))
        starts = side_by_side(
            lambda at: self._start(encoder, *parts[at], streams[at]), len(parts) if has_future else 1, is_small
        )
        plans = []
        for at, (rows, labels) in enumerate(parts):
            start = starts[at if has_future else 0]
            examples = self._examples(start.features, rows, labels, training=True)
            plans.append(Plan(start, self._shape(start, examples), examples, stops[at]))
        return plans, [(corpus[mask], table[mask]) for mask in left_out]

    def _by_split(
        self, encoder: NAS | None, train: Labelled, apart: Labelled, rng: np.random.Generator
    ) -> tuple[list[Plan], list[Labelled]]:
        """As `_by_folds`. An audit stops by one half of the rows that are ``apart``, and leaves out the other."""
        start = self._start(encoder, *train, rng)
        corpus, table = apart[0][apart[1]["used"].to_numpy()], apart[1][apart[1]["used"]]
        own = self._examples(start.features, train[0], train[1], training=True)
        others = self._examples(start.features, corpus, table, training=True)
        examples, halves = own.followed_by(others), audit_folds(table, rng, 2, 2)
        head, is_apart = self._shape(start, examples), np.arange(len(examples)) >= len(own)
        plans = [Plan(start, head, examples, [is_apart] * (_SEEDS_PER_SPLIT if self.ensemble else 1))]
        for half in halves:
            kept = np.delete(np.arange(len(examples)), len(own) + np.flatnonzero(half))
            plans.append(Plan(start, head, examples.take(kept), [is_apart[kept]]))
        return plans, [(corpus[half], table[half]) for half in halves]

    def _audit(self, audits: list[Ensemble], audited: list[Labelled]) -> None:
        self.held_out_: dict[str, dict[str, float]] = {}
        self._held_out_rows: list[Array] | None = None
        if not audits:
            return
        truths = [self._examples(audit.features, *rows) for audit, rows in zip(audits, audited, strict=True)]
        found = [audit.named_outputs(truth.data) for audit, truth in zip(audits, truths, strict=True)]
        truth = reduce(Examples.followed_by, truths)
        outputs = {name: np.vstack([one[name] for one in found]) for name in found[0]}
        groups = np.concatenate([table["group"][table["used"]] for _, table in audited])
        for name, values in outputs.items():
            metrics = self._metrics(truth, values)
            self.held_out_[name] = metrics | self._interval(truth, values, groups, metrics) | {"rows": len(truth)}
        kept = np.random.default_rng(0).permutation(len(truth))[: _KEPT_OUTPUTS // truth.targets.shape[1]]
        self._held_out_rows = [truth.targets[kept], outputs["model"][kept].astype(np.float32)]

    def explain(self, corpus: Any, topn: int = 5) -> pd.DataFrame:
        """For each sequence, the ``topn`` events and attributes that moved its prediction most.

        ``effect`` is how much higher the prediction is than without the event, or than with a usual value of the
        attribute. For a classifier it is in log odds of the predicted class. ``row`` is the position in ``corpus``.
        """
        require_count("topn", topn)
        corpus, ensemble = self._input(corpus), self._ensemble
        outputs = ensemble.outputs(self.features_.encode(corpus.contents))
        table = attribution.effects(
            corpus, self.features_, lambda data, rows: self._figure(ensemble.outputs(data), outputs[rows])
        )
        table = table.iloc[np.lexsort((-table["effect"].abs(), table["row"]))].groupby("row").head(topn)
        rows = table["row"].to_numpy()
        leading = pd.DataFrame({"id": corpus.ids[rows], "prediction": self._predictions(outputs)[rows]})
        return leading.join(table.reset_index(drop=True))

    def evaluate(self, corpus: Any, y: Any) -> pd.DataFrame:
        """Metrics on the labelled rows: of the whole model, and of its networks and its trees alone."""
        corpus = self._input(corpus)
        truth = self._examples(self.features_, corpus, label_table(corpus, y, None))
        if not len(truth):
            raise InputError("There are no labelled rows.")
        outputs = self._ensemble.named_outputs(truth.data)
        return pd.DataFrame({name: self._metrics(truth, values) for name, values in outputs.items()}).T

    def predict(self, corpus: Any) -> Array:
        return self._predictions(self._outputs(corpus))

    def score(self, corpus: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy or R², as in scikit-learn, over the labelled rows."""
        corpus = as_corpus(corpus)
        table = label_table(corpus, y, sample_weight)
        used = table[table["used"]]
        return self._score(used["y"].infer_objects(), self.predict(corpus[table["used"]]), used["weight"])

    def _learn_labels(self, train: pd.DataFrame, apart: pd.DataFrame | None) -> None:
        raise NotImplementedError

    def _targets(self, labels: pd.Series) -> tuple[Array, Array]:
        """A row of targets per label, and a factor for its weight."""
        raise NotImplementedError

    def _trained_on(self, labels: pd.Series) -> pd.Series:
        """The labels as training takes them."""
        return labels

    def _interval(self, truth: Examples, outputs: Array, groups: Array, metrics: dict[str, float]) -> dict[str, float]:
        """The bounds of the first metric."""
        raise NotImplementedError

    def _predictions(self, outputs: Array) -> Array:
        raise NotImplementedError

    def _figure(self, outputs: Array, original: Array) -> Array:
        """The one number per row that `explain` follows."""
        raise NotImplementedError

    def _metrics(self, truth: Examples, outputs: Array) -> dict[str, float]:
        raise NotImplementedError

    def _score(self, labels: pd.Series, predictions: Array, weights: pd.Series) -> float:
        raise NotImplementedError

    @property
    def _has_trees(self) -> bool:
        return self.ensemble in ("auto", True)

    def _check(self) -> None:
        require_choice("head", self.head, ("nas", "textcnn", "bilstm"))
        require_choice("ensemble", self.ensemble, ("auto", "networks", False, True))
        require_choice("preset", self.preset, (None,) if self.head == "nas" else (None, "blog"))
        require_choice("cell", self.cell, ("lstm", "gru") if self.head == "bilstm" else ("lstm",))
        require_choice("pretrain", self.pretrain, ("auto", True, False))
        require_choice("freeze", self.freeze, (None, "items", "encoder") if self.head == "nas" else (None, "items"))
        require_choice("engine", self.engine, ("auto", "fused", "keras"))
        for name in ("epochs", "batch_size"):
            require_count(name, getattr(self, name), auto=True)
        require_between("learning_rate", self.learning_rate, 0, np.inf, auto=True)
        supplied(self.word2vec)
        if not isinstance(self.encoder, NAS | None):
            raise InputError(f"encoder must be a NAS or None; got {self.encoder!r:.80}.")
        if self.encoder is not None and (self.word2vec is not None or self.pretrain is False):
            raise InputError("An encoder brings its own pretraining. Leave out word2vec and pretrain, or the encoder.")
        if self._has_trees:
            lightgbm()  # if it does not load, before the networks have trained

    def _usable_encoder(self, parts: list[Labelled]) -> NAS | None:
        """Only its settings, if it may have learnt from what followed a labelled row's cutoff."""
        encoder = self.encoder
        cutoffs = [
            corpus.contents.cutoffs[1][table["used"]].min()
            for corpus, table in parts
            if corpus.contents.cutoffs is not None
        ]
        if encoder is None or not encoder.__sklearn_is_fitted__() or not cutoffs:
            return encoder
        if encoder._seen_until is not None and encoder._seen_until < min(cutoffs):
            return encoder
        logger.warning(
            "The encoder may have seen events after the first cutoff, %s, so it lends only its settings, and one is "
            "pretrained here. To keep its weights, fit it on earlier events.",
            np.datetime64(int(min(cutoffs)), "us").astype("M8[s]"),
        )
        return clone(encoder)

    def _start(self, encoder: NAS | None, corpus: Corpus, table: pd.DataFrame, rng: np.random.Generator) -> Start:
        """Later rows without a label are not used at all."""
        labelled = table["used"].to_numpy()
        past = past_rows(corpus, labelled)
        kept = past | labelled
        rows = corpus if kept.all() else corpus[kept]
        owners = rows.contents.owner_codes()
        if len(np.unique(owners)) == len(rows):
            owners = table["group"].to_numpy()[kept]
        features = features_for_labels(rows, past[kept], owners, getattr(encoder, "features_", None))
        if encoder is not None and encoder.__sklearn_is_fitted__():
            return Start.from_encoder(encoder, features, len(rows) / len(np.unique(owners)))
        choice, history = self.word2vec, corpus if past.all() else corpus[past]
        if self.preset == "blog" and (choice is None or isinstance(choice, dict)):
            choice = {"vector_size": 300, "window": 2, **(choice or {})}
        if encoder is None and not (self.head == "nas" if self.pretrain == "auto" else self.pretrain):
            with progress("word2vec", self.verbose and choice is not False):
                return Start.from_word2vec(choice, features, history, rng)
        encoder = NAS(word2vec=choice, seed=self.seed, engine=self.engine) if encoder is None else clone(encoder)
        encoder.set_params(verbose=self.verbose)._fit_with(history, features)._with_spare_words()
        return Start.from_encoder(encoder, encoder.features_)

    def _shape(self, start: Start, examples: Examples) -> Head:
        blog, width = self.preset == "blog", 0 if start.vectors is None else start.vectors.shape[1]
        base = Architecture(64, width, *start.features.sizes)
        if (source := start.encoder) is not None:
            shape = source.architecture_
            base = replace(
                base,
                units=shape.units,
                attribute_layers=shape.attribute_layers,
                paper=shape.paper and self.head == "nas",
            )
        if blog and self.head == "bilstm":
            base = replace(base, units=256)
        return Head(base, "bigru" if self.cell == "gru" else self.head, examples.targets.shape[1], blog)

    def _examples(self, features: Features, corpus: Corpus, table: pd.DataFrame, training: bool = False) -> Examples:
        used = table[table["used"]]
        targets, factors = self._targets(self._trained_on(used["y"]) if training else used["y"])
        weights = used["weight"].to_numpy() * factors
        weights = weights / (weights.mean() if len(weights) else 1)
        data = features.encode(reread(corpus[table["used"].to_numpy()].contents, features.conventions))
        absolute = getattr(self, "loss", None) == "absolute"
        return Examples(data, targets.astype(np.float32), weights.astype(np.float32), absolute)

    def _encode(self, corpus: Any) -> Encoded:
        return self._fitted().features_.encode(self._input(corpus).contents)

    def _outputs(self, corpus: Any) -> Array:
        return self._fitted()._ensemble.outputs(self._encode(corpus))

    def _overall(self, corpus: Corpus) -> Array:
        """Vectors to group sequences by: what the first network's last layer reads."""
        data = self.features_.encode(corpus.contents)
        return finetuning.predict(self._ensemble.head, self.networks_[0], data, last=False)

    def _state(self) -> State:
        return self._ensemble.state() | {
            "history": self.history_,
            "held_out": self.held_out_,
            "held_out_rows": self._held_out_rows,
            "cutoff": self.cutoff_,
        }

    def _restore(self, state: State) -> None:
        self._ensemble, self._held_out_rows = Ensemble.restored(state), state["held_out_rows"]
        self.history_, self.held_out_, self.cutoff_ = state["history"], state["held_out"], state["cutoff"]


def _set_apart(corpus: Corpus, table: pd.DataFrame, validation: Any) -> tuple[Labelled, Labelled | None]:
    """The rows to train on, and those of ``validation``."""
    train, apart = (corpus, table), None
    if isinstance(validation, tuple) and len(validation) == 2 and pd.api.types.is_list_like(validation[0]):
        other = as_corpus(validation[0])
        apart = other, label_table(other, validation[1], None).assign(group=group_codes(other, None))
    elif validation is not None:
        mask = validation_mask(corpus, validation)
        train, apart = (corpus[~mask], table[~mask]), (corpus[mask], table[mask])
    if not train[1]["used"].any() or (apart is not None and not apart[1]["used"].any()):
        raise InputError("There are no labelled rows" + (" on one side of the validation split." if apart else "."))
    training_corpus(train[0])
    return train, apart
