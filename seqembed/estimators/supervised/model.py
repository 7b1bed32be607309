"""What the classifier and the regressor share: pretraining, fine-tuning over folds, trees and the blend."""

import copy
import logging
import threading
from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any, Self

import lightgbm
import numpy as np
import pandas as pd
from sklearn.base import clone

from ...data.arrays import Array, spans
from ...data.corpus import Corpus, as_corpus
from ...data.encoded import Encoded
from ...data.features import Features
from ...data.names import matching
from ...data.summaries import Summaries
from ...errors import InputError, require_choice
from ...kernels.threads import in_parallel
from ...networks import finetuning
from ...networks.architecture import Architecture, Weights, attribute_pace
from ...networks.finetuning import Examples, FineTuner
from ...networks.heads import BLOG_WINDOW, Head
from ...progress import counting, progress
from ..base import KeepsEncoder, checked_weights, require_between, require_count, training_corpus
from ..nas import NAS
from ..per_sequence import per_sequence
from ..resuming import Folder, resuming
from ..storage import State
from ..word2vec import supplied
from . import attribution
from .blend import Blend
from .starting import Start
from .targets import deal_folds, earliest_rows, group_codes, validation_mask
from .trees import fit_trees, tree_outputs

logger = logging.getLogger(__name__)
_SEEDS_PER_SPLIT = 3
_MOST_TARGETS_AT_ONCE = 200_000  # rows times classes, past which LightGBM makes good use of threads by itself
_KEPT_OUTPUTS = 20_000  # held-out ones, for the report's curves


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
        name = str(getattr(y, "name", None) or "")
        corpus = training_corpus(corpus).without(name)  # a label never predicts itself
        known = getattr(self.encoder, "features_", None)
        if known is not None and matching(name, [*known.attribute_names, *known.values]):
            raise InputError(
                f"The encoder was fitted on the label's column, {name!r}. Fit it again without that column."
            )
        fitted = copy.copy(self)  # so that a failed fit leaves this one as it was
        with resuming(checkpoint, self, corpus, y, groups, validation, sample_weight):
            fitted._fit(corpus, y, groups, validation, sample_weight, callbacks)
        self.__dict__.update(vars(fitted))
        return self

    def _fit(self, corpus: Corpus, y: Any, groups: Any, validation: Any, weight: Any, callbacks: Sequence[Any]) -> None:
        rng = np.random.default_rng(self.seed)
        table = label_table(corpus, y, weight).assign(group=group_codes(corpus, groups))
        apart: tuple[Corpus, pd.DataFrame] | None = None
        if isinstance(validation, tuple) and len(validation) == 2 and pd.api.types.is_list_like(validation[0]):
            other = as_corpus(validation[0])
            apart = other, label_table(other, validation[1], None)
        elif validation is not None:
            mask = validation_mask(corpus, validation)
            apart, corpus, table = (corpus[mask], table[mask]), corpus[~mask], table[~mask]
        if not table["used"].any() or (apart is not None and not apart[1]["used"].any()):
            raise InputError("There are no labelled rows" + (" on one side of the validation split." if apart else "."))
        self._learn_labels(table[table["used"]], None if apart is None else apart[1][apart[1]["used"]])
        used = table[table["used"]]
        masks = (
            deal_folds(used["group"].to_numpy(), pd.factorize(used["y"], sort=True)[0], rng) if apart is None else []
        )

        start = self._start(training_corpus(corpus), rng)
        self.features_ = start.features
        examples = self._examples(corpus, table)
        if apart is None:
            splits = [(examples.take(np.flatnonzero(~mask)), examples.take(np.flatnonzero(mask))) for mask in masks]
        else:
            splits = [(examples, self._examples(*apart))] * _SEEDS_PER_SPLIT
        splits = splits if self.ensemble else splits[:1]
        self._head = self._shape(start, examples)
        held_out = [self._fit_networks(start, splits, rng, callbacks)]
        self._summaries: Summaries | None = None
        self._trees: list[lightgbm.Booster] = []
        if self.ensemble in ("auto", True):
            held_out.append(self._fit_trees(examples, splits, masks, rng))

        if apart is None:
            truth = examples.take(np.concatenate([np.flatnonzero(mask) for mask in masks[: len(splits)]]))
            members = np.array([np.vstack(outputs) for outputs in held_out], np.float64)
        else:
            truth, members = splits[0][1], np.mean(held_out, axis=1, dtype=np.float64)
        self._blend = Blend.fit(members, truth)
        outputs = dict(zip(("network", "trees"), members, strict=False)) | {"model": self._blend(members)}
        self.held_out_ = {name: self._metrics(truth, values) for name, values in outputs.items()}
        kept = np.random.default_rng(0).permutation(len(truth))[: _KEPT_OUTPUTS // self._head.outputs]
        self._held_out_rows: list[Array] | None = [truth.targets[kept], outputs["model"][kept].astype(np.float32)]
        self.columns_ = corpus.contents.columns
        self.cutoff_ = None if corpus.contents.cutoffs is None else corpus.contents.cutoffs[0]

    def explain(self, corpus: Any, topn: int = 5) -> pd.DataFrame:
        """For each sequence, the ``topn`` events and attributes that moved its prediction most.

        ``effect`` is how much higher the prediction is than without the event, or than with a usual value of the
        attribute. For a classifier it is in log odds of the predicted class. ``row`` is the position in ``corpus``.
        """
        require_count("topn", topn)
        corpus = as_corpus(corpus)
        outputs = self._outputs(corpus)
        table = attribution.effects(
            corpus, self.features_, lambda data, rows: self._figure(self._blend(self._members(data)), outputs[rows])
        )
        table = table.iloc[np.lexsort((-table["effect"].abs(), table["row"]))].groupby("row").head(topn)
        rows = table["row"].to_numpy()
        leading = pd.DataFrame({"id": corpus.ids[rows], "prediction": self._predictions(outputs)[rows]})
        return leading.join(table.reset_index(drop=True))

    def evaluate(self, corpus: Any, y: Any) -> pd.DataFrame:
        """Metrics on the labelled rows: of the whole model, and of its networks and its trees alone."""
        corpus = as_corpus(corpus)
        truth = self._fitted()._examples(corpus, label_table(corpus, y, None))
        if not len(truth):
            raise InputError("There are no labelled rows.")
        members = self._members(truth.data)
        outputs = dict(zip(("network", "trees"), members, strict=False)) | {"model": self._blend(members)}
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

    def _predictions(self, outputs: Array) -> Array:
        raise NotImplementedError

    def _figure(self, outputs: Array, original: Array) -> Array:
        """The one number per row that `explain` follows."""
        raise NotImplementedError

    def _metrics(self, truth: Examples, outputs: Array) -> dict[str, float]:
        raise NotImplementedError

    def _score(self, labels: pd.Series, predictions: Array, weights: pd.Series) -> float:
        raise NotImplementedError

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

    def _start(self, corpus: Corpus, rng: np.random.Generator) -> Start:
        encoder, past = self.encoder, corpus[earliest_rows(corpus)]
        if encoder is not None and encoder.__sklearn_is_fitted__():
            return Start.from_encoder(encoder, encoder.features_.widened(corpus.contents))
        choice, features = self.word2vec, Features.fit(corpus.contents)
        if self.preset == "blog" and (choice is None or isinstance(choice, dict)):
            choice = {"vector_size": 300, "window": 2, **(choice or {})}
        if encoder is None and not (self.head == "nas" if self.pretrain == "auto" else self.pretrain):
            with progress("word2vec", self.verbose and choice is not False):
                return Start.from_word2vec(choice, features, past, rng)
        encoder = NAS(word2vec=choice, seed=self.seed, engine=self.engine) if encoder is None else clone(encoder)
        return Start.from_encoder(encoder.set_params(verbose=self.verbose)._fit_with(past, features), features)

    def _shape(self, start: Start, examples: Examples) -> Head:
        blog, width = self.preset == "blog", 0 if start.vectors is None else start.vectors.shape[1]
        if blog and (long := int((examples.data.lengths > BLOG_WINDOW + 1).sum())):
            logger.warning("The blog's preset reads the last %d events: %d sequence(s) are longer.", BLOG_WINDOW, long)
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

    def _examples(self, corpus: Corpus, table: pd.DataFrame) -> Examples:
        used = table[table["used"]]
        targets, factors = self._targets(used["y"])
        weights = used["weight"].to_numpy() * factors
        data = self.features_.encode(corpus[table["used"].to_numpy()].contents)
        return Examples(
            data, targets.astype(np.float32), (weights / (weights.mean() if len(weights) else 1)).astype(np.float32)
        )

    def _fit_networks(
        self, start: Start, splits: list[tuple[Examples, Examples]], rng: np.random.Generator, callbacks: Sequence[Any]
    ) -> list[Array]:
        from ...networks.lanes import side_by_side  # imports TensorFlow, which takes seconds

        head, streams, own = self._head, [rng, *rng.spawn(len(splits) - 1)], threading.local()
        body = [name for name in head.shapes() if not name.startswith("dense")]
        frozen = {"items": ["items"], "encoder": body}.get(self.freeze or "", [])
        options = {name: getattr(self, name) for name in ("epochs", "batch_size", "learning_rate")}

        def fit(at: int) -> tuple[Weights, list[dict[str, float]]]:
            if not hasattr(own, "tuner"):
                own.tuner = FineTuner(head, frozen, self.engine, attribute_pace(splits[0][0].data))
            with progress(f"network {at + 1}", self.verbose) as report:
                first = start.weights(head, splits[at][0], streams[at])
                weights, history = own.tuner.fit(
                    first, *splits[at], streams[at], options, self._metrics, report, callbacks
                )
            count_one()
            return weights, [{"network": at + 1, **epoch} for epoch in history]

        with counting("networks", len(splits), self.verbose and len(splits) > 1) as count_one:
            is_small = finetuning.is_small(head, splits[0][0].data)
            fits = side_by_side(fit, len(splits), is_small and not callbacks)
        self.networks_ = [weights for weights, _ in fits]
        self.history_ = [epoch for _, history in fits for epoch in history]
        return [finetuning.predict(head, w, part.data) for w, (_, part) in zip(self.networks_, splits, strict=True)]

    def _fit_trees(
        self, examples: Examples, splits: list[tuple[Examples, Examples]], masks: list[Array], rng: np.random.Generator
    ) -> list[Array]:
        self._summaries = summaries = Summaries.fit(examples.data)
        whole, seeds = summaries.matrix(self.features_, examples.data), rng.integers(2**31, size=len(splits)).tolist()

        def fit(at: int) -> tuple[lightgbm.Booster, Array]:
            held_out = whole[masks[at]] if masks else summaries.matrix(self.features_, splits[at][1].data)
            trees = fit_trees((whole[~masks[at]] if masks else whole, held_out), splits[at], seeds[at])
            count_one()
            return trees, tree_outputs(trees, held_out, self._head.outputs)

        with counting("trees", len(splits), self.verbose) as count_one:
            folds = range(len(splits))
            fits = in_parallel(fit, folds) if examples.targets.size <= _MOST_TARGETS_AT_ONCE else list(map(fit, folds))
        self._trees = [trees for trees, _ in fits]
        return [outputs for _, outputs in fits]

    def _members(self, data: Encoded) -> Array:
        """(members, rows, outputs): the mean of the networks, then that of the trees."""
        result = np.empty((1 + bool(self._trees), len(data), self._head.outputs))
        for rows in spans(data.offsets, 1 << 21, 1 << 15):
            part = data.take(rows)
            result[0, rows] = np.mean([finetuning.predict(self._head, w, part) for w in self.networks_], axis=0)
            if self._summaries is not None:
                matrix = self._summaries.matrix(self.features_, part)
                result[1, rows] = np.mean(
                    [tree_outputs(trees, matrix, self._head.outputs) for trees in self._trees], axis=0
                )
        return result

    def _outputs(self, corpus: Any) -> Array:
        data = self._fitted().features_.encode(as_corpus(corpus).contents)
        return self._blend(self._members(data))

    def _overall(self, corpus: Corpus) -> Array:
        """Vectors to group sequences by: what the first network's last layer reads."""
        return finetuning.predict(self._head, self.networks_[0], self.features_.encode(corpus.contents), last=False)

    def _state(self) -> State:
        return {
            "features": asdict(self.features_),
            "head": asdict(self._head),
            "networks": self.networks_,
            "summaries": None if self._summaries is None else asdict(self._summaries),
            "trees": [trees.model_to_string() for trees in self._trees],
            "blend": asdict(self._blend),
            "history": self.history_,
            "held_out": self.held_out_,
            "held_out_rows": self._held_out_rows,
            "cutoff": self.cutoff_,
        }

    def _restore(self, state: State) -> None:
        self.features_ = Features.from_dict(state["features"])
        self._head = Head(
            **state["head"] | {"base": Architecture(**state["head"]["base"]).fitting(self.features_.sizes)}
        )
        self.networks_ = [checked_weights(weights, self._head.shapes()) for weights in state["networks"]]
        self._summaries = None if state["summaries"] is None else Summaries(**state["summaries"])
        try:
            self._trees = [lightgbm.Booster(model_str=text) for text in state["trees"]]
        except lightgbm.basic.LightGBMError as error:
            raise ValueError(str(error)) from error
        self._blend, self._held_out_rows = Blend(**state["blend"]), state.get("held_out_rows")
        self.history_, self.held_out_, self.cutoff_ = state["history"], state["held_out"], state["cutoff"]


def label_table(corpus: Corpus, y: Any, weight: Any) -> pd.DataFrame:
    labels = per_sequence(corpus, y, "y")
    weights = pd.Series(1.0, labels.index) if weight is None else per_sequence(corpus, weight, "sample_weight")
    weights = pd.to_numeric(weights, errors="coerce").astype(float)
    if not weights[labels.notna()].between(0, np.inf, inclusive="left").all():
        raise InputError("sample_weight must be a number from 0 for every labelled row.")
    return pd.DataFrame({"y": labels, "weight": weights, "used": labels.notna() & (weights > 0)})
