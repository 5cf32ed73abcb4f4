"""`alescore explain`."""

from __future__ import annotations

from collections.abc import Sequence
from inspect import signature
from pathlib import Path
from typing import TYPE_CHECKING, Any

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
from alescore.cli.selecting import contrast_edges
from alescore.core.errors import AlescoreError, listing, need

if TYPE_CHECKING:
    from alescore.core.arrays import Estimator, Frame


def _parquet_folder(folder: Path) -> Frame:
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


def _opened(paths: Sequence[Path], *, trust: bool) -> dict[str, Estimator]:
    """Each model goes by its file's name."""
    distinct = len({path.stem for path in paths}) == len(paths)
    return {path.stem if distinct else str(path): open_model(path, trust=trust) for path in paths}


def _regions(
    model: Estimator, data: Frame, feature: str, arguments: dict[str, Any]
) -> alescore.Regions:
    if unknown := set(arguments) - set(signature(alescore.regions).parameters):
        raise AlescoreError(f"--regions cannot go with the option {listing(sorted(unknown))}.")
    name = settings.column(feature, [*data.columns, *arguments.get("one_hot", ())])
    return alescore.regions(model, data, name, **arguments)


def explain(
    model: Path,
    file: Path,
    /,
    *,
    target: str | None = None,
    holdout: Path | None = None,
    rival: list[Path] | None = None,
    regions: str | None = None,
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
        .skops, XGBoost's .json or .ubj, LightGBM's .txt, CatBoost's .cbm, or with --trust .joblib or .pkl.
    file
        A table, or a folder of Parquet files of any size.
    target
        The outcome's column, if the file has it: it is not given to the model.
    holdout
        Held-out rows with the target, for permutation importance.
    rival
        Another model, to measure on the same rows and grid. Repeatable; see --difference.
    regions
        A feature: find where its effect differs.
    trust
        Open a model file that can run code.
    """
    paths = [model, *(rival or ())]
    chosen = settings.from_flags(measuring)
    how = settings.from_flags(reading)
    output.check_outputs(showing, [*paths, file, holdout, chosen.get("grid_from")])
    models = _opened(paths, trust=trust)
    fitted = models if rival else next(iter(models.values()))
    if file.is_dir() and how:
        raise AlescoreError(
            f"--{next(iter(how)).replace('_', '-')} is for single files, not for a folder."
        )
    data = (
        _parquet_folder(file)
        if file.is_dir()
        else with_categories(models.values(), inputs.read([file], how))
    )
    arguments = settings.as_arguments(
        chosen | ({"target": target} if target else {}), list(data.columns)
    )
    outcome = arguments.pop("target", None)
    weights = arguments.get("sample_weight")
    if edges := contrast_edges(showing, data, arguments):
        arguments["extra_edges"] = chosen["extra_edges"] = edges
    sources = [*paths, *(sorted(file.rglob("*")) if file.is_dir() else [file])]
    stamps = [(path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in sources]
    folder = output.folder_of(showing, [chosen, how, stamps, holdout, *filter(None, [regions])])
    if holdout is not None:
        if outcome is None:
            raise AlescoreError("--holdout needs --target.")
        held = with_categories(models.values(), inputs.read([holdout], how))
        y = held.pop(settings.column(outcome, list(held.columns)))
        arguments["holdout"] = (
            (held.drop(columns=weights), y, held[weights]) if weights in held else (held, y)
        )
    data = data.drop(columns=[outcome]) if outcome else data
    if weights and not file.is_dir():
        arguments["sample_weight"] = data.pop(weights)
    with cluster.connected(running.scheduler):
        arguments["n_jobs"] = running.jobs
        result = (
            _regions(fitted, data, regions, arguments)
            if regions
            else alescore.explain(fitted, data, **arguments)
        )
    for note in (note for note in result.notes if note not in output.SAID):
        output.say("Note", note)
    output.show(result, showing, folder)
