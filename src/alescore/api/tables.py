"""The public functions that read, prepare and audit a table."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any, Literal

import pandas as pd

from alescore.api.hints import ByColumn, Levels, Names
from alescore.base.arrays import Frame
from alescore.base.design import Design, TargetType
from alescore.base.files import PathLike
from alescore.base.options import Derivation, Options
from alescore.data.checks.audit import Audit
from alescore.io.preparing.steps import prepared
from alescore.io.reading.reader import read_files
from alescore.samples.screening import screen


def read_table(
    paths: PathLike | Iterable[PathLike],
    *,
    columns: Iterable[str] | None = None,
    source: str | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    decimal: Literal[".", ","] | None = None,
    header_row: int | None = None,
    skip_rows: Iterable[int] = (),
    sheet: str | None = None,
    index_name: str | None = None,
    na_values: Iterable[object] | Mapping[str | None, object] = (),
    text: Iterable[str] = (),
    letter_case: Literal["merge", "keep"] | None = None,
    quiet: bool = False,
) -> pd.DataFrame:
    r"""Read a file as people really save it. An ambiguity is an error that names its remedy.

    Parameters
    ----------
    paths : path or list
        CSV, TSV, xlsx, Parquet, Feather, Stata, SPSS, SAS or R files, plain or in a .gz, .bz2, .xz
        or .zip. Several stack.
    columns : list, optional
        Read only these.
    source : str, optional
        Add a column of this name, with each row's file.
    encoding, separator, decimal : str, optional
        Of a text file; by default detected.
    header_row : int, optional
        The row that names the columns, counted from 1; by default detected.
    skip_rows : list
        Rows to leave out, counted from 1.
    sheet : str, optional
        The workbook's sheet, by default the longest; or the data frame in an .rda file.
    index_name : str, optional
        Keep a first column that has no name, under this name.
    na_values : list or dict
        More codes for missing, or their labels: everywhere, or `{column: codes}`.
    text : list
        Columns to read as levels, as written.
    letter_case : {"merge", "keep"}, optional
        Whether Yes and yes are one level or two.
    quiet : bool
        Do not print each decision on standard error.

    Returns
    -------
    DataFrame

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "people.csv")
    ...     _ = path.write_text("age;height\n31;1,75\n-99;1,6\n")
    ...     read_table(path, na_values=[-99], quiet=True)
        age  height
    0  31.0    1.75
    1   NaN    1.60
    """
    return read_files(
        paths=paths,
        columns=columns,
        source=source,
        encoding=encoding,
        separator=separator,
        decimal=decimal,
        header_row=header_row,
        skip_rows=skip_rows,
        sheet=sheet,
        index_name=index_name,
        na_values=na_values,
        text=text,
        letter_case=letter_case,
        quiet=quiet,
    )


def prepare(
    data: Frame,
    *,
    mean_of: Mapping[str, Names] | None = None,
    keep: ByColumn[object] | None = None,
    unit: Hashable | Names | None = None,
    min_rows: int = 1,
    near_constant: float | None = None,
    clip: float | None = None,
    by: Hashable | Names | None = None,
    cluster: Hashable | Names | None = None,
    sample_weight: Hashable | None = None,
    categories: ByColumn[Levels] | None = None,
    leave: Names = (),
    quiet: bool = False,
    strata: Hashable | Names | None = None,
    expand: Hashable | None = None,
    recode: ByColumn[Mapping[Any, object]] | None = None,
    bands: ByColumn[int | Iterable[float]] | None = None,
) -> pd.DataFrame:
    """Expand, recode, average columns, keep rows, average to units, band, drop near-constants and clip.

    The steps run in that order. A study of the result states them in its methods paragraph.

    Parameters
    ----------
    data : table
        It is never changed.
    mean_of : dict, optional
        `{name: [columns]}`: a new column in place of its parts.
    keep : dict, optional
        `{column: values}`, or `{column: {"min": low, "max": high}}`: the rows to keep.
    unit : str or list, optional
        Average the rows of each unit, such as a school. Levels become shares.
    min_rows : int
        Leave out the units with fewer rows.
    near_constant : float, optional
        Drop the columns in which one value covers this share of the rows.
    clip : float, optional
        Clip this share of each tail, within each group.
    by, cluster, sample_weight, categories
        As in `study`.
    strata : str or list, optional
        As in `study`. Their units are counted before `keep` leaves any row out.
    leave : list
        Columns that are never dropped or clipped, such as the target.
    quiet : bool
        Do not print each step on standard error.
    expand : str, optional
        The column of counts in a table of frequencies. Each cell becomes so many rows.
    recode : dict, optional
        `{column: {old: new}}`. None makes a value missing, and the other values stay.
    bands : dict, optional
        `{column: [cut points]}`, or `{column: a number of quantiles}`: a number as ordered bands.

    Returns
    -------
    DataFrame

    Examples
    --------
    >>> students = pd.DataFrame(
    ...     {"school": [1, 1, 1, 2], "sex": list("FMMF"), "a": [1, 3, 9, 5], "b": [3, 5, 0, 5]}
    ... )
    >>> prepare(students, mean_of={"score": ["a", "b"]}, keep={"b": {"min": 1}}, unit="school")
       school  sex_M  score  n_rows
    0       1    0.5    3.0       2
    1       2    0.0    5.0       1
    """
    return prepared(
        data=data,
        expand=expand,
        recode=recode,
        bands=bands,
        mean_of=mean_of,
        keep=keep,
        unit=unit,
        min_rows=min_rows,
        near_constant=near_constant,
        clip=clip,
        by=by,
        cluster=cluster,
        sample_weight=sample_weight,
        categories=categories,
        leave=leave,
        quiet=quiet,
        strata=strata,
    )


def audit(
    data: Frame,
    target: Hashable | Names | None = None,
    *,
    by: Hashable | Names | None = None,
    pos_label: object = None,
    top_fraction: float | None = None,
    target_type: TargetType | None = None,
    one_hot: Mapping[str, Names] | None = None,
    derived: ByColumn[Derivation] | None = None,
    special: ByColumn[Iterable[object]] | None = None,
) -> Audit:
    """Describe each column, and list what would mislead a study.

    Parameters
    ----------
    data : table
        It is never changed.
    target : str, optional
        Use the rows that a study would, and name the features that give this column away.
    by : str, optional
        Also list what changes between these groups.
    pos_label, top_fraction, target_type, one_hot, derived, special
        As in `study`.

    Returns
    -------
    Audit

    Examples
    --------
    >>> found = audit(pd.DataFrame({"age": [-99, 31, 45, 52, 67]})).findings()
    >>> found[["column", "check"]].values.tolist()
    [['age', 'missing-code']]
    """
    # Whoever has the table may see all its values, and an audit alone is never saved.
    design = Design.checked(
        target=target, by=by, top_fraction=top_fraction, target_type=target_type, folds=2
    )
    options = Options.checked(
        pos_label=pos_label, one_hot=one_hot, derived=derived, special=special, min_cell=1
    )
    return screen(data, design, options).audit
