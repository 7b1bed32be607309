"""`report`: findings as one HTML page that needs no network."""

import html
import os
from dataclasses import dataclass, field
from typing import Any

import jinja2
import numpy as np
from plotly.offline import get_plotlyjs

from .. import __version__
from ..data.names import matching
from ..estimators.base import Estimator, require_count, training_corpus
from ..estimators.supervised.model import SupervisedModel
from ..files import replacing
from ..progress import progress
from . import curves, sections
from .findings import find

_COLOURS = [
    "#2a6fb0", "#e8832a", "#2f9e6e", "#c8434b", "#8b62c4", "#946243",
    "#df76b8", "#a5a52c", "#22aec2", "#1d3557", "#e6b800", "#6b8e23",
]  # fmt: skip
_TEMPLATES = jinja2.Environment(loader=jinja2.PackageLoader(__package__), autoescape=True, trim_blocks=True)
_TEMPLATES.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}


@dataclass(frozen=True)
class Report:
    """A notebook shows it inline."""

    html: str = field(repr=False)

    def save(self, path: str | os.PathLike[str]) -> None:
        with replacing(path) as file:
            file.write(self.html.encode())

    def _repr_html_(self) -> str:
        options = 'title="report" sandbox="allow-scripts" style="width:100%;height:850px;border:0"'
        return f'<iframe {options} srcdoc="{html.escape(self.html)}"></iframe>'


def report(
    corpus: Any,
    model: Any = None,
    y: Any = None,
    *,
    detector: Any = None,
    n_segments: int | str = "auto",
    title: str = "Sequences",
    seed: int | None = 0,
    verbose: bool | int = False,
) -> Report:
    """A map of the sequences, their segments and outliers, a map of the items, and the model's curves.

    Parameters
    ----------
    model : any fitted estimator of this library. ``None`` fits a `NAS`.
    y : labels on which to draw a classifier's curves. The default is the rows that it held out in training.
    detector : a fitted `OutlierDetector`. By default one is fitted here, unless ``model`` is one.
    n_segments : how many, or ``"auto"``.
    """
    corpus, rng = training_corpus(corpus), np.random.default_rng(seed)
    require_count("n_segments", n_segments, auto=True)
    if isinstance(model, SupervisedModel):  # a label among the attributes would explain every outlier
        read = [*model._fitted().features_.attribute_names, *model.features_.values]
        corpus = corpus.without(*(name for name in corpus.contents.attributes if not matching(name, read)))
    if isinstance(model, Estimator):
        corpus = model._input(corpus)
    quality = curves.quality(model, corpus, y)
    findings = find(corpus, model, detector, n_segments, rng, verbose)
    with progress("report", verbose):
        outliers = sections.outliers(findings)
        data = {
            "colours": _COLOURS,
            "map": sections.sequence_map(findings, [outlier["row"] for outlier in outliers], rng),
            "items": sections.item_map(findings, rng),
            "training": curves.training(findings.embedder),
            "quality": quality and quality["charts"],
        }
        notes = findings.notes
        if len(corpus) > sections.POINTS:
            notes.insert(0, f"The map shows a sample of {sections.POINTS:,} sequences. The segments count them all.")
        page = _TEMPLATES.get_template("page.html").render(
            title=title,
            version=__version__,
            model=type(model or findings.embedder).__name__,
            summary=sections.summary(corpus),
            notes=notes,
            segments=sections.segments(findings),
            outliers=outliers,
            quality=quality,
            data=data,
            plotly=get_plotlyjs(),
        )
    return Report(page)
