"""`alescore explain`."""

from __future__ import annotations

from collections.abc import Sequence
from inspect import signature
from pathlib import Path
from typing import TYPE_CHECKING, Any

import alescore
from alescore.base.checking import names
from alescore.base.errors import AlescoreError, listing, need
from alescore.base.text import fold
from alescore.cli import cluster, output, settings
from alescore.cli.flags import (
    MEASURING,
    READING,
    RUNNING,
    SHOWING,
    Measuring,
    Reading,
    Repeated,
    Running,
    Showing,
)
from alescore.cli.models import open_model, read_for
from alescore.cli.selecting import contrast_edges

if TYPE_CHECKING:
    from alescore.base.arrays import Estimator, Frame


class CheckFailed(Exception):
    """The result was made, and a direction in --monotone does not hold."""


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
    """Return the models, each under its file's name."""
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
    monotone: Repeated = None,
    tolerance: float = 0.0,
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
        The outcome's name, for titles and units. A column of that name holds the labels.
    holdout
        Held-out rows with the target, for permutation importance.
    rival
        Another model, to measure on the same rows and grid. Repeatable; see --difference.
    regions
        A feature: find where its effect differs.
    monotone
        FEATURE=increasing or decreasing: check it in every row, and exit with 3 if it fails. Repeatable.
    tolerance
        The largest move against --monotone that still passes. For a probability, 0.01 is one point.
    trust
        Open a model file that can run code.
    """
    paths = [model, *(rival or ())]
    chosen = settings.from_flags(measuring)
    how = settings.from_flags(reading)
    output.check_outputs(showing, [*paths, file, holdout, chosen.get("grid_from")])
    models = _opened(paths, trust=trust)
    fitted = next(iter(models.values())) if regions and not rival else models
    if file.is_dir() and how:
        raise AlescoreError(
            f"--{next(iter(how)).replace('_', '-')} is for single files, not for a folder."
        )
    data = _parquet_folder(file) if file.is_dir() else read_for(models.values(), file, how)
    columns = list(data.columns)
    if showing.table == "coefficients":
        chosen["comparators"] = [*chosen.get("comparators", ()), "coefficient"]
    arguments = settings.as_arguments(chosen, columns)
    if monotone:
        directions = (settings.pair("monotone", entry) for entry in monotone)
        chosen["monotone"] = {settings.column(name, columns): way for name, way in directions}
        arguments["monotone"] = chosen["monotone"]
    if tolerance:
        arguments["tolerance"] = chosen["tolerance"] = tolerance
    if edges := contrast_edges(showing, data, arguments):
        arguments["extra_edges"] = chosen["extra_edges"] = edges
    weights = arguments.get("sample_weight")
    if holdout is not None:
        if target is None:
            raise AlescoreError("--holdout needs --target.")
        held = read_for(models.values(), holdout, how)
        y = held.pop(settings.column(target, list(held.columns)))
        arguments["holdout"] = (
            (held.drop(columns=weights), y, held[weights]) if weights in held else (held, y)
        )
    labels = None
    if target is not None and fold(target) in map(fold, columns):
        target = settings.column(target, columns)
        labels = None if file.is_dir() or "exposure" in arguments else data[target]
        data = data.drop(columns=[target])
    if weights and not file.is_dir():
        arguments["sample_weight"] = data.pop(weights)

    sources = [*paths, *(sorted(file.rglob("*")) if file.is_dir() else [file])]
    stamps = [(path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in sources]
    run = [chosen, how, stamps, holdout, regions, target]
    with output.folder_of(showing, run) as folder, cluster.connected(running.scheduler):
        arguments["n_jobs"] = running.jobs
        result = (
            _regions(fitted, data, regions, arguments)
            if regions
            else alescore.explain(
                fitted, data, target=target if labels is None else labels, **arguments
            )
        )
        for note in (note for note in result.notes if note not in output.WARNINGS):
            output.say("Note", note)
        output.show(result, showing, folder)
    if monotone and isinstance(result, alescore.Explanation):
        checks = result.monotonicity()
        if failed := names(checks["feature"][~checks["holds"]]):
            raise CheckFailed(f"The direction does not hold for {listing(failed)}.")
