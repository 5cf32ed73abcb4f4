"""`alescore inspect`."""

from pathlib import Path
from typing import TYPE_CHECKING, Literal

import alescore
from alescore.base.text import as_text, printable, short_number
from alescore.cli import inputs, output, settings
from alescore.cli.flags import READING, Reading, Text

if TYPE_CHECKING:
    import pandas as pd

_MOST_CLASSES = 20


def inspect(
    *files: Path,
    target: str | None = None,
    by: str | None = None,
    positive: Text = None,
    top_fraction: float | None = None,
    format: Literal["table", "csv", "json"] = "table",
    reading: Reading = READING,
) -> None:
    """Describe each column, and list what would mislead a study.

    Parameters
    ----------
    target
        Also look for features that give this column away.
    by
        Also list what changes between this column's values.
    positive
        The target's class, if it has more than two.
    top_fraction
        For a numeric target: its top share.
    format
        Of standard output.
    """
    data = inputs.read(files, inputs.with_file_column(settings.from_flags(reading), by, files))
    named = {key: name for key, name in (("target", target), ("by", by)) if name is not None}
    arguments = settings.as_arguments(named, list(data.columns))
    found = alescore.audit(data, **arguments, pos_label=positive, top_fraction=top_fraction)
    columns = found.columns()
    findings = found.findings()
    if format != "table":
        messages = findings.groupby("column")["message"].agg(" ".join)
        output.print_frame(columns.assign(findings=columns["column"].map(messages)), format)
        return
    output.print_frame(
        columns.assign(missing=columns["missing"].map("{:.1%}".format)),
        format,
        f"{len(data):,} rows",
    )
    if target is not None:
        print(
            printable(f"target: {arguments['target']!r} {_described(data[arguments['target']])}.")
        )
    for finding in findings.itertuples():
        print(
            printable(f"{finding.check} ({finding.action}): {finding.column!r} {finding.message}")
        )


def _described(target: "pd.Series") -> str:
    counts = target.value_counts().sort_index()
    if target.dtype.kind in "iuf" and len(counts) > _MOST_CLASSES:
        low, middle, high = map(short_number, target.quantile([0, 0.5, 1]))
        return (
            f"is a number from {low} to {high}, with median {middle}, mean "
            f"{short_number(target.mean())} and standard deviation {short_number(target.std())}"
        )
    classes = [f"{as_text(name)} ({count:,})" for name, count in counts[:_MOST_CLASSES].items()]
    if len(counts) > _MOST_CLASSES:
        classes.append(f"and {len(counts) - _MOST_CLASSES:,} more")
    return f"has the classes {', '.join(classes)}"
