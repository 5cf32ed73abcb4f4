"""The links that a caller declares between columns. Their arithmetic is read, and never run as code."""

import ast
import graphlib
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from alescore.base.arrays import Floats, Ints
from alescore.base.checking import names
from alescore.base.errors import AlescoreError, listing
from alescore.base.options import Derivation, Options
from alescore.base.text import as_text
from alescore.data.table import Column, Edits, Table

_OPERATORS: dict[type, Callable[..., Floats]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.FloorDiv: np.floor_divide,
    ast.Mod: np.mod,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
}
_FUNCTIONS: dict[str, np.ufunc] = {
    "log": np.log,
    "log1p": np.log1p,
    "log2": np.log2,
    "log10": np.log10,
    "exp": np.exp,
    "sqrt": np.sqrt,
    "abs": np.abs,
    "floor": np.floor,
    "min": np.minimum,
    "max": np.maximum,
}
_MOST_CHARACTERS = 500

Lookup = Callable[[str], Floats]

NO_LEVEL = "(none)"
_CHECKED_ROWS = 2_000
_ROUNDING = 0.01  # of a derived column's standard deviation: files hold few digits


def _value(node: ast.expr, lookup: Lookup) -> Floats:
    """Return the value of a node of an expression. Anything but arithmetic is refused."""
    match node:
        case ast.Constant(value=int(number) | float(number)):
            return np.array(float(number))
        case ast.Name(id=name):
            return lookup(name)
        case ast.UnaryOp(op=op, operand=operand) if type(op) in _OPERATORS:
            function = _OPERATORS[type(op)]
            arguments = [operand]
        case ast.BinOp(left, how, right) | ast.Compare(left, [how], [right]) if (
            type(how) in _OPERATORS
        ):
            function = _OPERATORS[type(how)]
            arguments = [left, right]
        case ast.Call(ast.Name(name), given, []) if (
            name in _FUNCTIONS and len(given) == _FUNCTIONS[name].nin
        ):
            function = _FUNCTIONS[name]
            arguments = given
        case _:
            raise SyntaxError(f"{ast.unparse(node)!r} is not arithmetic")
    values = [_value(argument, lookup) for argument in arguments]
    with np.errstate(all="ignore"):  # a comparison with a missing value is missing too
        return np.where(np.isnan(sum(values)), np.nan, function(*values))


def evaluate(column: str, text: str, lookup: Lookup) -> Floats:
    """Return a name that is no identifier goes in backticks.

    >>> evaluate("c", "`a b` ** 2 - 1", {"a b": np.array([2.0, 3.0])}.__getitem__).tolist()
    [3.0, 8.0]
    """
    quoted = {f"_quoted{i}": name for i, name in enumerate(re.findall("`([^`]+)`", text))}
    stand_ins = iter(quoted)
    try:
        if len(text) > _MOST_CHARACTERS:
            raise SyntaxError(f"it has over {_MOST_CHARACTERS} characters")
        tree = ast.parse(re.sub("`[^`]+`", lambda _: next(stand_ins), text).strip(), mode="eval")
        return _value(tree.body, lambda name: lookup(quoted.get(name, name)))
    except (SyntaxError, OverflowError, ValueError) as error:
        if isinstance(error, AlescoreError):
            raise AlescoreError(f"In `derived` of {column!r}: {error}") from None
        raise AlescoreError(
            f"Cannot read `derived` of {column!r}: {error.args[0]}. Use columns, numbers, "
            f"+ - * / ** // %, comparisons, and {', '.join(_FUNCTIONS)}."
        ) from None


def as_stored(column: Column, numbers: Floats) -> Floats:
    """Return numbers as a column of numbers, or of True and False, holds them."""
    if column.levels is None:
        return numbers
    no, yes = column.stored(["False", "True"])
    return np.where(np.isnan(numbers), np.nan, np.where(numbers == 1, yes, no))


@dataclass(frozen=True)
class Derived:
    name: str
    rule: Derivation
    parents: tuple[str, ...]  # of a function: those that were seen to move it

    @property
    def opaque(self) -> bool:
        """Tell whether the rule is a function, which may read any column."""
        return not isinstance(self.rule, str)

    def values(self, table: Table, rows: Ints, edits: Edits) -> Floats:
        """Return what the column would hold in these rows, after these edits."""
        column = table.column(self.name)
        if isinstance(self.rule, str):
            found = evaluate(self.name, self.rule, partial(_edited_numbers, table, rows, edits))
            return as_stored(column, found + np.zeros(len(rows)))
        try:
            given = pd.Series(self.rule(table.frame(rows, edits)))
            if len(given) != len(rows):
                raise ValueError(f"it gave {len(given)} values for {len(rows)} rows")
            if column.levels is not None:
                return column.stored(list(map(as_text, given)))
            return np.asarray(given.to_numpy(dtype=float, na_value=np.nan))
        except Exception as error:
            raise AlescoreError(f"`derived` of {self.name!r} failed: {error!r}") from error


def _edited_numbers(table: Table, rows: Ints, edits: Edits, name: str) -> Floats:
    values = table.numbers(name, "Arithmetic", rows)
    if edit := edits.get(table.position(name)):
        values[edit[0]] = edit[1] + (table.column(name).levels == ("True",))
    return values


def _parents(table: Table, name: str, rule: Derivation, rows: Ints) -> tuple[str, ...]:
    """Return the columns that a rule reads. Those of a function are found by shuffling each."""
    if isinstance(rule, str):
        read: list[str] = []

        def lookup(parent: str) -> Floats:
            read.append(parent)
            return _edited_numbers(table, rows, {}, parent)

        evaluate(name, rule, lookup)
        return names(read)
    values = partial(Derived(name, rule, ()).values, table, rows)
    everywhere = np.arange(len(rows))
    own = values({})
    shuffled = np.random.default_rng(0).permutation(rows)
    return tuple(
        other
        for j, other in enumerate(table.names)
        if not np.array_equal(own, values({j: (everywhere, table.values(other, shuffled))}), True)
    )


def _checked(table: Table, name: str, rule: Derivation) -> Derived:
    """Return a derived column, or refuse a rule that does not give what the table holds."""
    # Only some rows, which also exposes a function that uses the others' mean or rank.
    rows = np.arange(0, table.n_rows, max(table.n_rows // _CHECKED_ROWS, 2))
    derived = Derived(name, rule, _parents(table, name, rule, rows))
    held = table.values(name, rows)
    found = derived.values(table, rows, {})
    gap = np.abs(held - found)
    known = ~np.isnan(gap)
    if (
        not known.any()
        or gap[known].max() > _ROUNDING * held[known].std() + 1e-6 * np.abs(held[known]).max()
    ):
        worst = int(np.argmax(np.nan_to_num(gap, nan=-1)))
        raise AlescoreError(
            f"`derived` does not give the column {name!r}: in row {rows[worst]} it gives "
            f"{found[worst]:g}, and the data holds {held[worst]:g}. Write what made the column, "
            "with any mean or scale as a number."
        )
    return derived


@dataclass(frozen=True)
class Links:
    sets: Mapping[str, tuple[str, ...]]  # each one-hot set's columns
    derived: Mapping[str, Derived]  # parents first
    special: Mapping[str, tuple[str, ...]]
    inapplicable: Mapping[str, tuple[str, ...]]  # levels that count as missing
    not_asked: frozenset[str] = frozenset()  # features that are missing where they do not apply

    @classmethod
    def declared(cls, table: Table, options: Options) -> "Links":
        """Return the links that `one_hot`, `derived` and `special` declare, checked against the table."""
        derived = {name: _checked(table, name, rule) for name, rule in options.derived.items()}
        try:
            sorter = graphlib.TopologicalSorter({name: d.parents for name, d in derived.items()})
            derived = {name: derived[name] for name in sorter.static_order() if name in derived}
        except graphlib.CycleError as error:
            raise AlescoreError(
                f"`derived` goes in a circle: {listing(error.args[1])}. Leave one of them out."
            ) from None
        members = Counter([*derived, *(m for columns in options.one_hot.values() for m in columns)])
        if twice := [name for name, count in members.items() if count > 1]:
            raise AlescoreError(f"{twice[0]!r} is in two of `one_hot` and `derived`. Keep one.")
        if tied := set(options.special) & set(members):
            raise AlescoreError(f"`special` is for a feature, and {min(tied)!r} only follows one.")
        for name, columns in options.one_hot.items():
            if not columns or (name in table.names and name not in columns):
                raise AlescoreError(
                    f"In `one_hot`, {name!r} must be a new name for a list of columns."
                )
            _check_dummies(table, name, columns)
        return cls(options.one_hot, derived, options.special, {})

    def roots(self, column: str) -> tuple[str, ...]:
        """Return the features that move a column."""
        if column in self.derived:
            return names(
                root for parent in self.derived[column].parents for root in self.roots(parent)
            )
        return (next((name for name, members in self.sets.items() if column in members), column),)


def _check_dummies(table: Table, name: str, columns: Sequence[str]) -> None:
    ones = np.zeros(table.n_rows)
    for column in columns:
        values = table.numbers(column, f"The one-hot set {name!r}")
        if not np.isin(values[~np.isnan(values)], (0, 1)).all():
            raise AlescoreError(f"{column!r}, in the one-hot set {name!r}, must hold only 0 and 1.")
        ones += values == 1
        if ones.max() > 1:
            raise AlescoreError(
                f"The one-hot set {name!r} has two 1s in row {ones.argmax()}, one of them in "
                f"{column!r}. Leave that column out of the set, or mend those rows."
            )
