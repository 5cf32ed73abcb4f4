"""`alescore explain`."""

from pathlib import Path
from typing import Any

import alescore
from alescore.cli import cluster, inputs, output, settings
from alescore.cli.flags import (
    MEASURING,
    READING,
    RUNNING,
    SHOWING,
    Measuring,
    Reading,
    Running,
    Showing,
)
from alescore.cli.models import open_model, with_categories
from alescore.core.errors import AlescoreError, need


def _parquet_folder(folder: Path) -> Any:
    need("pyarrow", "Reading a folder of Parquet files")
    frames = need("dask.dataframe", "Reading a folder of Parquet files", "dask[dataframe]")
    try:
        data = frames.read_parquet(folder.resolve())
    except (OSError, ValueError) as error:
        raise AlescoreError(
            f"Cannot read {folder} as a folder of Parquet files: {error}"
        ) from error
    if not len(data.columns):
        raise AlescoreError(f"{folder} holds no Parquet files.")
    return data


def explain(
    model: Path,
    file: Path,
    /,
    *,
    target: str | None = None,
    holdout: Path | None = None,
    trust: bool = False,
    measuring: Measuring = MEASURING,
    showing: Showing = SHOWING,
    reading: Reading = READING,
    running: Running = RUNNING,
) -> None:
    """Measure each feature's effect in a model that was fitted elsewhere.

    Parameters
    ----------
    model
        .skops, XGBoost's .json or .ubj, LightGBM's .txt, or with --trust .joblib or .pkl.
    file
        A table, or a folder of Parquet files of any size.
    target
        The outcome's column, if the file has it: it is not given to the model.
    holdout
        Held-out rows with the target, for permutation importance.
    trust
        Open a model file that can run code.
    """
    fitted, chosen, how = (
        open_model(model, trust=trust),
        settings.from_flags(measuring),
        settings.from_flags(reading),
    )
    if file.is_dir() and how:
        raise AlescoreError(
            f"--{next(iter(how)).replace('_', '-')} is for single files, not for a folder."
        )
    data = (
        _parquet_folder(file)
        if file.is_dir()
        else with_categories(fitted, inputs.read([file], how))
    )
    arguments = settings.as_arguments(
        chosen | ({"target": target} if target else {}), list(data.columns)
    )
    outcome, weights = arguments.pop("target", None), arguments.get("sample_weight")
    sources = [model, *(sorted(file.rglob("*")) if file.is_dir() else [file])]
    stamps = [(path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in sources]
    folder = output.folder_of(showing, [chosen, how, stamps, holdout])
    if holdout is not None:
        if outcome is None:
            raise AlescoreError("--holdout needs --target.")
        held = with_categories(fitted, inputs.read([holdout], how))
        y = held.pop(settings.column(outcome, list(held.columns)))
        arguments["holdout"] = (
            (held.drop(columns=weights), y, held[weights]) if weights in held else (held, y)
        )
    data = data.drop(columns=[outcome]) if outcome else data
    if weights and not file.is_dir():
        arguments["sample_weight"] = data.pop(weights)
    with cluster.connected(running.scheduler):
        result = alescore.explain(fitted, data, **arguments, n_jobs=running.jobs)
    for note in (note for note in result.notes if note not in output.SAID):
        output.say("Note", note)
    output.show(result, showing, folder)
