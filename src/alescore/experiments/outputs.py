"""What an experiment makes, and writing it to a folder."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

import alescore
from alescore.base.files import write_atomically
from alescore.output.charts.style import Chart
from alescore.output.exports import csv_text
from alescore.output.rendering import save_picture


@dataclass(frozen=True)
class Outputs:
    summary: list[str]
    study: alescore.Study | None
    tables: dict[str, pd.DataFrame]
    figures: dict[str, Chart]
    model: str | None = None  # that of the table for a manuscript, if not the one that leads


def write(made: Outputs, folder: Path) -> list[Path]:
    """Write an experiment's files, and return their paths."""
    written = []
    if made.study is not None:
        written.append(made.study.save(folder / "result.json"))
        written.append(made.study.report(folder / "report.html"))
        written.append(made.study.export(folder / "table.tex", model=made.model))
    for name, table in made.tables.items():
        written.append(write_atomically(folder / f"{name}.csv", csv_text(table)))
    for name, figure in made.figures.items():
        written += [save_picture(figure, folder / f"{name}.{form}") for form in ("svg", "png")]
    return written
