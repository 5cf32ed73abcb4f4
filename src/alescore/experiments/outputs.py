"""What an experiment makes, and writing it to a folder."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

import alescore
from alescore.core.files import write_atomically
from alescore.present.charts.style import Chart
from alescore.present.exports import csv_text


@dataclass(frozen=True)
class Outputs:
    summary: list[str]
    study: alescore.Study | None
    tables: dict[str, pd.DataFrame]
    figures: dict[str, Chart]


def write(made: Outputs, folder: Path) -> None:
    if made.study is not None:
        made.study.save(folder / "result.json")
        made.study.report(folder / "report.html")
    for name, table in made.tables.items():
        write_atomically(folder / f"{name}.csv", csv_text(table))
    for name, figure in made.figures.items():
        figure.save(folder / f"{name}.svg")
        figure.save(folder / f"{name}.png", scale_factor=2)
