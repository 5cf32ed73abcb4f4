"""Pipelines that work column by column: which input feature owns each encoded column.

The steps themselves do the encoding. Only the ownership is worked out here.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from alescore.base.arrays import Estimator, Frame
from alescore.engines.libraries import base_name, class_name, is_pipeline

_ONE_TO_ONE = {
    f"sklearn.{name}"
    for name in (
        "StandardScaler",
        "MinMaxScaler",
        "MaxAbsScaler",
        "RobustScaler",
        "PowerTransformer",
        "QuantileTransformer",
        "Binarizer",
    )
}


class Unsupported(Exception):
    """A model, or a part of one, that only the generic engine can ask. The message says why."""


class Source(NamedTuple):
    feature: int
    discrete: bool = False  # an encoder has read the feature's values as levels
    altered: bool = False  # by a step after which its values may no longer be the feature's own


@dataclass(frozen=True)
class Encoding:
    steps: tuple[Estimator, ...]
    sources: tuple[Source, ...]  # one for each encoded column

    @classmethod
    def of(cls, model: Estimator, width: int) -> "Encoding":
        steps = tuple(leading_steps(model))
        return cls(steps, tuple(through_all(steps, [Source(j) for j in range(width)])))

    def transform(self, frame: Frame) -> Frame:
        for step in self.steps:
            frame = step.transform(frame)
        return frame


def leading_steps(model: Estimator) -> list[Estimator]:
    """Return the steps that transform the rows before a prediction. A resampler acts only in fitting."""
    steps = []
    while is_pipeline(model):
        *leading, model = (step for _, step in model.steps)
        steps += [step for step in leading if step not in (None, "passthrough")]
    return [step for step in steps if not hasattr(step, "fit_resample")]


def through_all(
    steps: Iterable[Estimator], sources: list[Source], lenient: bool = False
) -> list[Source]:
    for step in steps:
        sources = through(step, sources, lenient)
    return sources


def _repeated(
    sources: list[Source], counts: Iterable[int], *, discrete: bool = False
) -> list[Source]:
    return [
        source._replace(discrete=source.discrete or (discrete and not source.altered))
        for source, count in zip(sources, counts, strict=True)
        for _ in range(count)
    ]


def through(step: Estimator, sources: list[Source], lenient: bool = False) -> list[Source]:
    """Return the sources of a step's output. `lenient` passes over the steps that mix their columns."""
    kind = base_name(step) if lenient else class_name(step)
    if kind == "sklearn.Binarizer" or isinstance(getattr(step, "func", None), np.ufunc):
        sources = [source._replace(altered=True) for source in sources]
    if step in (None, "passthrough") or kind in _ONE_TO_ONE:
        return sources
    if (own := getattr(step, "column_sources_", None)) is not None:  # the presets' encoder
        return [sources[s.feature]._replace(discrete=s.discrete) for s in own]
    match kind:
        case "sklearn.FunctionTransformer" if step.func is None or (
            isinstance(step.func, np.ufunc) and step.func.signature is None
        ):
            return sources
        case "sklearn.Pipeline" | "imblearn.Pipeline":
            return through_all((inner for _, inner in step.steps), sources, lenient)
        case "sklearn.ColumnTransformer":
            columns = step._transformer_to_input_indices
            return [
                source
                for name, inner, _ in step.transformers_
                if inner != "drop" and len(columns[name])
                for source in through(inner, [sources[j] for j in columns[name]], lenient)
            ]
        case "sklearn.SimpleImputer":
            # A column that was never observed is dropped, and its statistic is NaN.
            kept = [step.keep_empty_features or value == value for value in step.statistics_]
            marked = step.indicator_.features_ if step.add_indicator else ()
            return _repeated(sources, map(int, kept)) + [sources[j] for j in marked]
        case "sklearn.OrdinalEncoder":
            return _repeated(sources, [1] * len(sources), discrete=True)
        case "sklearn.TargetEncoder":
            each = len(step.classes_) if step.target_type_ == "multiclass" else 1
            return _repeated(sources, [each] * len(sources), discrete=True)
        case "sklearn.KBinsDiscretizer":
            counts = [1] * len(sources) if step.encode == "ordinal" else step.n_bins_
            return _repeated([source._replace(altered=True) for source in sources], counts)
        case _ if kind.startswith("sklearn.") and hasattr(step, "get_support"):
            return _repeated(sources, map(int, step.get_support()))
        case "sklearn.OneHotEncoder":
            return _repeated(sources, step._n_features_outs, discrete=True)
        case "sklearn.SplineTransformer":
            return _repeated(sources, [step.n_features_out_ // len(sources)] * len(sources))
        case "sklearn.PolynomialFeatures" if len(sources) == 1:
            return sources * int(step.n_output_features_)
    if lenient:
        return [source._replace(altered=True) for source in sources]
    raise Unsupported(f"{type(step).__name__} is not known to work column by column")
