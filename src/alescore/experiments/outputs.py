"""What an experiment makes, and writing it to a folder."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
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


def writers(made: Outputs) -> dict[str, Callable[[Path], object]]:
    """Return the name of each of an experiment's files, with the function that writes it."""
    files: dict[str, Callable[[Path], object]] = {}
    if made.study is not None:
        files["result.json"] = made.study.save
        files["report.html"] = made.study.report
        files["table.tex"] = partial(made.study.export, model=made.model)
    for name, table in made.tables.items():
        files[f"{name}.csv"] = partial(write_atomically, content=csv_text(table))
    for name, figure in made.figures.items():
        files |= {f"{name}.{form}": partial(save_picture, figure) for form in ("svg", "png")}
    return files
