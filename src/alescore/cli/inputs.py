"""A study's table: its files read, and prepared as study.toml's [prepare] says."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import alescore
from alescore.base.errors import AlescoreError, listing
from alescore.base.text import as_text, find, fold, matching
from alescore.cli import settings
from alescore.cli.settings import Settings, column, listed

if TYPE_CHECKING:
    import pandas as pd
_COUNT = "n_rows"
_DESCRIBING = ("exclude", "labels", "families")


def reading_options(reading: Settings) -> Settings:
    """Return the arguments of `read_table`. In a setting, the column "" stands for every column."""
    options = dict(reading)
    if isinstance(codes := options.get("na_values"), dict):
        options["na_values"] = {name or None: values for name, values in codes.items()}
    return options


def read(
    files: Sequence[Path], reading: Settings, columns: Sequence[str] | None = None
) -> pd.DataFrame:
    if not files:
        raise AlescoreError("Name a data file, or a --config that does.")
    if stray := [file for file in files[1:] if not (file.suffix or file.exists())]:
        raise AlescoreError(
            f"There is no file {str(stray[0])!r}. A list in a flag takes commas: --features a,b."
        )
    options = reading_options(reading)
    added = fold(options.get("source", ""))
    wanted = None if columns is None else [name for name in columns if fold(name) != added]
    if wanted is None:
        return alescore.read_table(files, **options)
    from alescore.io.reading.reader import read_files

    return read_files(files, columns=wanted, also=_may_describe_the_design, **options)


def _may_describe_the_design(name: str) -> bool:
    """Tell whether the audit must see a column, even though no setting names it."""
    from alescore.data.checks.kinds import named_like_id, named_like_time
    from alescore.data.checks.surveys import named_like_design
    from alescore.data.design import COUNT_PREFIX

    if name.startswith(COUNT_PREFIX):
        return True
    return named_like_id(name) or named_like_time(name) or named_like_design(name)


def _named(chosen: Settings, *keys: str) -> list[str]:
    """Return the columns that these settings name, as their values or as the keys of their tables."""
    values = (chosen.get(key) for key in keys)
    return [str(name) for v in values for name in (v if isinstance(v, dict) else listed(v))]


def _members(table: Settings) -> list[str]:
    return [str(name) for names in table.values() for name in listed(names)]


def study_input(chosen: Settings) -> tuple[pd.DataFrame, Settings]:
    """Return the table, and the library's arguments for it.

    With a list of features, only the columns that some setting names are read.
    """
    if chosen.get("prepare"):
        return _prepared(chosen)
    wanted = settings.named_columns(chosen)
    data = read(
        chosen["files"], chosen["read"], None if settings.needs_every_column(chosen) else wanted
    )
    return data, settings.as_arguments(chosen, list(data.columns))


def _spelt(table: Settings, columns: Sequence[str]) -> Settings:
    spelt = {column(name, columns): value for name, value in table.items()}
    if len(spelt) < len(table):
        raise AlescoreError(f"Two of {listing(table)} name the same column. Keep one.")
    return spelt


def _columns_to_read(chosen: Settings) -> list[str] | None:
    """Return the columns that the settings name and that `prepare` does not make, or None for all."""
    if settings.needs_every_column(chosen):
        return None
    steps = chosen["prepare"]
    means = chosen["prepare"].get("mean_of", {})
    made = {fold(name) for name in [*means, *([_COUNT] if "unit" in steps else [])]}
    shares = tuple(f"{fold(name)}_" for name in _named(chosen, "features") if "unit" in steps)
    described = _named(chosen, "exclude", "labels") + _members(chosen.get("families", {}))
    wanted = settings.named_columns({key: chosen[key] for key in chosen if key not in _DESCRIBING})
    wanted += _named(steps, "keep", "unit", "leave", "expand", "recode", "bands")
    wanted += [name for name in described if not fold(name).startswith(shares)]
    return [name for name in wanted if fold(name) not in made] + _members(means)


def _levels(values: pd.Series) -> list[str]:
    return [as_text(value) for value in values.dropna().unique()]


def _steps(chosen: Settings, raw: pd.DataFrame) -> Settings:
    """Return the arguments of `prepare`, with names spelt as the data spells them."""
    steps = dict(chosen["prepare"])
    means = steps.get("mean_of", {})
    known = [*raw.columns, *means]

    def spelt(names: Sequence[object]) -> list[str]:
        counts = "unit" in steps  # the study may use the count, which does not exist yet
        return [column(name, known) for name in names if not (counts and fold(str(name)) == _COUNT)]

    target, *more = spelt(_named(chosen, "target", "imputation", "exposure", "follow_up"))
    more += [
        name for pattern in _named(chosen, "replicate_weights") for name in matching(pattern, known)
    ]
    categories = _spelt(chosen.get("categories", {}), known)
    if "unit" in steps and "pos_label" in chosen and target in raw:
        levels = _levels(raw[target])
        positive = levels[find(chosen["pos_label"], levels, "class")]
        categories[target] = sorted(levels, key=positive.__eq__)  # the last level has a share
    return steps | {
        "mean_of": {name: spelt(listed(parts)) for name, parts in means.items()},
        **{key: _spelt(steps.get(key, {}), known) for key in ("keep", "recode", "bands")},
        "expand": column(steps["expand"], known) if "expand" in steps else None,
        "unit": spelt(_named(steps, "unit")),
        **{key: spelt(_named(chosen, key)) for key in ("by", "cluster", "strata", "sample_weight")},
        "categories": categories,
        "leave": [target, *more, *spelt(_named(steps, "leave"))],
    }


def _prepared(chosen: Settings) -> tuple[pd.DataFrame, Settings]:
    """Return the prepared table and its arguments. A column's name stands for what the column becomes."""
    from alescore.data.annotations import Annotations

    raw = read(chosen["files"], chosen["read"], _columns_to_read(chosen))
    steps = _steps(chosen, raw)
    data = alescore.prepare(raw, **steps)
    known = list(
        dict.fromkeys([*raw.columns, *steps["mean_of"], *data.columns, *chosen.get("one_hot", ())])
    )

    def became(name: object) -> list[str]:
        name = column(name, known)
        return [
            made
            for made in Annotations.of(data).shares.get(name, [name])
            if made in data or made in chosen.get("one_hot", ())
        ]

    def all_of(names: Sequence[object]) -> list[str]:
        return [made for name in names for made in became(name)]

    labels = _spelt(chosen.get("labels", {}), known)
    categories = steps["categories"]
    adapted: Settings = chosen | {
        "labels": {
            made: label if made == name else f"{label}: {made.removeprefix(f'{name}_')}"
            for name, label in labels.items()
            for made in became(name)
        }
        | {name: label for name, label in labels.items() if name in data},
        "categories": {name: given for name, given in categories.items() if name in data},
        "families": {k: all_of(listed(v)) for k, v in chosen.get("families", {}).items()},
        "exclude": all_of(_named(chosen, "exclude")),
    }
    if (target := steps["leave"][0]) not in data:
        if adapted.pop("pos_label", None) is None:
            raise AlescoreError(
                f"The target {target!r} holds levels that vary within a unit. Name the one whose "
                "share is the unit's score in `pos_label`, and set `top_fraction`."
            )
        adapted["target"] = column(f"{target}_{categories[target][-1]}", list(data.columns))
        adapted["exclude"] += became(target)
    if isinstance(chosen.get("features"), list):
        adapted["features"] = all_of(chosen["features"])
    elif steps["unit"]:
        adapted["exclude"] += [*steps["unit"], _COUNT]
    return data, settings.as_arguments(adapted, list(data.columns))


def with_file_column(reading: Settings, by: object, files: Sequence[Path]) -> Settings:
    return {"source": "file"} | reading if "file" in listed(by) and len(files) > 1 else reading
