"""The measures that reviewers know, computed on the same model and rows as the four metrics."""

import dataclasses
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from alescore.ale.steps import Layout
from alescore.base.arrays import Array, Floats, Ints
from alescore.base.errors import AlescoreError, listing, need
from alescore.base.outcome import Outcome
from alescore.data.table import Table
from alescore.effects.inputs import ModelInputs, RowRoles, by_label
from alescore.effects.subject import Subject
from alescore.engines.base import Replacement
from alescore.engines.encoding import Encoding, Unsupported
from alescore.engines.libraries import final_step
from alescore.engines.traits import is_smooth, read_as_levels
from alescore.grid.placing import tally_of
from alescore.measures import margins
from alescore.measures.coefficients import coefficients_among
from alescore.results.records import Measure

_PERMUTATIONS = 5
_SHAP_ROWS = 100
_SHAP_BACKGROUND = 25


@dataclass(frozen=True)
class HeldOut:
    subject: Subject
    target: Floats  # of all the table's rows; 1 for the class explained

    @classmethod
    def of(cls, subject: Subject, holdout: object, feature_names: object) -> "HeldOut | None":
        """Return the caller's `holdout` in the model's own terms, or None if there is none."""
        if holdout is None:
            return None
        if not isinstance(holdout, tuple | list) or len(holdout) not in (2, 3):
            raise AlescoreError("`holdout` must be (X, y) or (X, y, weights).")
        data, y = holdout[:2]
        weights = by_label(holdout[2], data, "The `holdout` weight") if len(holdout) == 3 else None
        given = ModelInputs.of(
            [subject.model],
            data,
            RowRoles(sample_weight=weights),
            feature_names=feature_names,
            options=subject.options,
        )
        target = _target(subject, np.asarray(by_label(y, data, "The `holdout` target")), len(data))
        target = target if weights is None else target[np.asarray(weights) > 0]
        rows = np.arange(given.table.n_rows)
        return cls(
            dataclasses.replace(subject, table=given.table, rows=rows, weights=given.weights),
            target,
        )


def _target(subject: Subject, y: Array, n_rows: int) -> Floats:
    if y.shape != (n_rows,):
        raise AlescoreError(f"The `holdout` target has shape {y.shape} for {n_rows} rows.")
    table = Table.of(y[:, None])
    classes = subject.model.interface.classes
    values = table.values("x0")
    column = table.column("x0")
    if np.isnan(values).any():
        raise AlescoreError("The `holdout` target has missing values. Drop those rows.")
    if classes is None and column.levels is None:
        return values
    known = column.stored(classes or ())
    if strange := column.texts(np.setdiff1d(values, known)):
        raise AlescoreError(f"The `holdout` target holds {listing(strange)}, unknown to the model.")
    explained = column.stored(subject.model.classes_of(subject.output))
    return np.isin(values, explained).astype(float)


@dataclass(frozen=True)
class _Question:
    subject: Subject
    layouts: Sequence[Layout]
    row: Mapping[str, str] | None
    held_out: HeldOut | None
    unit: str

    @property
    def features(self) -> list[str]:
        return [layout.axis.feature for layout in self.layouts]

    def lacking(self, reason: str, *names: str) -> Iterator[Measure]:
        return (
            Measure(n, feature, np.nan, note=reason) for feature in self.features for n in names
        )


def _coefficients(question: _Question) -> Iterator[Measure]:
    return coefficients_among(question.subject, question.layouts)


def _marginal(question: _Question, name: str) -> Iterator[Measure]:
    """Yield each feature's AME, MEM or MER, as `name` says."""
    subject = question.subject
    smooth = is_smooth(question.subject.model.raw)
    discrete = read_as_levels(subject.model, subject.table.inputs.names)
    typical = margins.typical_row(subject) if name != "ame" else None
    if typical and name == "mer":
        try:
            typical = margins.given_row(
                subject.table, typical, question.row, [*(question.row or ())]
            )
        except AlescoreError as lacking:  # a level, in this group
            yield from question.lacking(str(lacking), name)
            return
    for layout in question.layouts:
        axis = layout.axis
        if axis.numeric and axis.feature in discrete:
            reason = "the model reads it as levels: name it in `categories`"
            yield Measure(name, axis.feature, np.nan, note=reason)
            continue
        # The step comes from all the group's rows, so that every fold measures the same thing.
        rows = tally_of(subject.table, axis.feature, subject.weights)
        term = margins.slope_of(axis.feature, rows, smooth) if axis.numeric else layout
        found = (
            margins.margins_at(subject, [term], typical)
            if typical
            else margins.mean_margins(subject, [term])
        )
        unit = f"{question.unit} per unit" if axis.numeric else question.unit
        against = None if axis.numeric else axis.levels[axis.reference]
        for margin in found:
            step = margin.step if axis.numeric and not smooth else None
            yield Measure(
                name=name,
                feature=axis.feature,
                value=margin.estimate,
                unit=unit,
                against=against,
                level=margin.level,
                step=step,
            )


def _permutation(question: _Question) -> Iterator[Measure]:
    """Yield the rise in the held-out squared error when each feature is shuffled."""
    if question.held_out is None:
        yield from question.lacking("it needs held-out rows: pass `holdout`", "permutation")
        return
    subject = question.held_out.subject.using(scale="response")
    target = question.held_out.target
    table = subject.table
    rises = []
    for repeat in range(_PERMUTATIONS):
        # Values come from the whole table: a fold of one cluster may hold a single value.
        donor = np.random.default_rng(repeat).permutation(table.n_rows)

        def sum_batch(rows: Ints, donor: Ints = donor) -> Floats:
            picks = np.arange(len(rows))[None]
            shuffled = [
                Replacement(table.position(n), table.as_given(n, donor[rows]), picks)
                for n in question.features
            ]
            base, moved = subject.ask(rows, shuffled)
            rise = (np.vstack(moved) - target[rows]) ** 2 - (base - target[rows]) ** 2
            return np.asarray(
                rise.sum(axis=1) if subject.weights is None else rise @ subject.weights[rows]
            )

        rises.append(np.sum(list(subject.each_batch(sum_batch)), axis=0))
    total = len(subject.rows) if subject.weights is None else subject.weights[subject.rows].sum()
    unit = "rise in " + (
        "Brier score" if question.unit in ("probability", "log-odds") else "mean squared error"
    )
    for name, rise in zip(question.features, np.mean(rises, axis=0) / total, strict=True):
        yield Measure("permutation", name, rise, unit=unit)


def _impurity(question: _Question) -> Iterator[Measure]:
    """Yield each feature's share of the trees' gain, summed over its encoded columns."""
    model = question.subject.model.raw
    table = question.subject.table
    final = final_step(model)
    try:
        if (owners := table.owners) is None:
            raise Unsupported("a derived column belongs to several features")
        owner = owners[[source.feature for source in Encoding.of(model, len(owners)).sources]]
        if hasattr(final, "booster_"):  # LightGBM's attribute counts splits by default
            shares = final.booster_.feature_importance("gain")
        elif (shares := getattr(final, "feature_importances_", None)) is None:
            raise Unsupported(f"{type(final).__name__} has no impurity importance")
    except Unsupported as reason:
        yield from question.lacking(str(reason), "impurity")
        return
    summed = np.bincount(owner, shares, len(table.names)) / (np.sum(shares) or 1)
    for name in question.features:
        yield Measure(
            "impurity", name, summed[table.position(name)], unit="share of the total gain"
        )


def _shap(question: _Question) -> Iterator[Measure]:
    """Yield the permutation explainer on the original columns: one unit and one method for every model."""
    subject = question.subject
    table = question.subject.table
    shap = need("shap", "The shap comparator")
    weights = subject.weights_of(subject.rows)
    chance = None if weights is None else weights / weights.sum()
    drawn = np.random.default_rng(0).choice(subject.rows, _SHAP_ROWS + _SHAP_BACKGROUND, p=chance)
    # The explainer mixes row numbers, which stand in for values of any type.
    numbers = np.repeat(np.arange(len(drawn), dtype=float)[:, None], len(table.names), axis=1)
    values = [table.as_given(name, drawn) for name in table.names]

    def predict(mixed: Floats) -> Floats:
        positions = np.arange(len(mixed))
        edits = {j: (positions, column[mixed[:, j].astype(int)]) for j, column in enumerate(values)}
        return subject.predict(np.zeros_like(positions), edits)

    state = np.random.get_state()  # shap seeds the global generator
    try:
        explainer = shap.PermutationExplainer(predict, numbers[_SHAP_ROWS:], seed=0)
        budget = 2 * len(table.names) + 1
        found = explainer(numbers[:_SHAP_ROWS], max_evals=budget, batch_size=budget, silent=True)
    finally:
        np.random.set_state(state)
    sizes = np.abs(found.values).mean(axis=0)
    note = f"{_SHAP_ROWS} sampled rows against {_SHAP_BACKGROUND}"
    for name in question.features:
        yield Measure("shap", name, sizes[table.position(name)], unit=question.unit, note=note)


_MEASURES: dict[str, Callable[[_Question], Iterator[Measure]]] = {
    "coefficient": _coefficients,
    "ame": lambda question: _marginal(question, "ame"),
    "mem": lambda question: _marginal(question, "mem"),
    "permutation": _permutation,
    "impurity": _impurity,
    "shap": _shap,
}


def measure(
    subject: Subject,
    layouts: Sequence[Layout],
    wanted: Sequence[str],
    row: Mapping[str, str] | None,
    held_out: HeldOut | None,
    outcome: Outcome,
) -> tuple[Measure, ...]:
    question = _Question(subject, layouts, row, held_out, outcome.scale)
    found = [
        m for name in _MEASURES if name in wanted and layouts for m in _MEASURES[name](question)
    ]
    return (*found, *(() if row is None else _marginal(question, "mer")))


def partial_dependence(
    subject: Subject, layouts: Sequence[Layout], wanted: Sequence[str]
) -> dict[str, Floats]:
    """Return the mean prediction with every row set to each point of each feature."""
    curves = {}
    weights = np.ones(subject.table.n_rows) if subject.weights is None else subject.weights
    for layout in layouts if "partial_dependence" in wanted else ():
        axis = layout.axis
        if axis.numeric:
            layout = Layout(axis, np.arange(axis.size), np.array(axis.edges))

        def sum_batch(rows: Ints, layout: Layout = layout) -> Floats:
            return margins.at_every_point(subject, layout, rows) @ weights[rows]

        curves[axis.feature] = np.full(axis.size, np.nan)
        total = np.sum(list(subject.each_batch(sum_batch)), axis=0)
        curves[axis.feature][layout.kept] = total / weights[subject.rows].sum()
    return curves
