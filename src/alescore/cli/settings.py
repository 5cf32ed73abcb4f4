"""From flags and study.toml to the library's keyword arguments, and back to a study.toml."""

import csv
import os
import tomllib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import alescore
from alescore.base.checking import several
from alescore.base.design import DEFAULT_MODELS, Design
from alescore.base.errors import AlescoreError, unknown
from alescore.base.options import STUDY_TRIM, Options
from alescore.base.text import fold
from alescore.cli.flags import Designing, Measuring, Reading

Settings = dict[str, Any]

_DECLARED = Options.declarations() | Design.declarations()
_RENAMED = {declared.flag: name for name, declared in _DECLARED.items() if declared.flag}
_TABLES = [name for name, d in _DECLARED.items() if d.syntax in ("pairs", "pairs of lists")]
# A study's own target, groups and weights go to `prepare` too.
_PREPARING = (
    "expand",
    "recode",
    "bands",
    "mean_of",
    "keep",
    "unit",
    "min_rows",
    "near_constant",
    "clip",
    "leave",
)


def items(text: str) -> list[str]:
    """Split at commas. An item that holds one goes in double quotes."""
    return [item.strip() for item in next(csv.reader([text], skipinitialspace=True), [])]


def pair(flag: str, text: str) -> tuple[str, str]:
    # From the second character: a name may start with "=".
    if (at := text.find("=", 1)) < 0:
        raise AlescoreError(f"--{flag} takes NAME=VALUE; got {text!r}.")
    return text[:at].strip(), text[at + 1 :].strip()


def _mapping(flag: str, value: Callable[[str], Any] = str) -> Callable[[list[str]], dict[str, Any]]:
    return lambda given: {
        name: value(text) for name, text in (pair(flag, entry) for entry in given)
    }


def _count_or(other: Callable[[str], Any]) -> Callable[[str], Any]:
    return lambda text: int(text) if text.isdecimal() else other(text)


def _missing_codes(given: list[str]) -> dict[str, list[str]]:
    """Return the codes by column. The name "" stands for every column, since TOML has no null."""
    codes: dict[str, list[str]] = {}
    for entry in given:
        column, text = pair("na-values", entry) if "=" in entry[1:] else ("", entry)
        codes.setdefault(column, []).extend(items(text))
    return codes


def _modifiers(given: list[str]) -> dict[str, list[str]]:
    """Return each modifier's cut points. A name alone stands for its levels."""
    pairs = (pair("subgroups", entry) if "=" in entry[1:] else (entry, "") for entry in given)
    return {name: items(cuts) for name, cuts in pairs}


def _recoding(text: str) -> dict[str, str]:
    if not all(":" in item for item in items(text)):
        raise AlescoreError(f"--recode takes COLUMN=OLD:NEW,OLD:NEW; got {text!r}.")
    return {old: new for old, _, new in (item.rpartition(":") for item in items(text))}


def _one_or_items(text: str) -> str | list[str]:
    return items(text) if "," in text else text


_BY_SYNTAX: dict[str, Callable[[str], Callable[[Any], object]]] = {
    "list": lambda _: items,
    "pairs": _mapping,
    "pairs of lists": lambda flag: _mapping(flag, items),
}
_PARSERS: dict[str, Callable[[Any], object]] = {
    **{
        n: _BY_SYNTAX[d.syntax](d.flag or n) for n, d in _DECLARED.items() if d.syntax in _BY_SYNTAX
    },
    # Those that take a word or a count in place of a list.
    "pos_label": lambda given: given if len(given) > 1 else given[0],
    "target": _one_or_items,
    "by": _one_or_items,
    "features": lambda text: text if text == "common" else items(text),
    "bins": _count_or(str),
    "subgroups": _modifiers,
    "interactions": _count_or(items),
    "categories": _mapping("categories", _one_or_items),
    # For preparing.
    "recode": _mapping("recode", _recoding),
    "bands": _mapping("bands", _count_or(lambda text: list(filter(None, items(text))))),
    "mean_of": _mapping("mean-of", items),
    # For reading.
    "text": items,
    "skip_rows": lambda text: [_count_or(str)(item) for item in items(text)],
    "na_values": _missing_codes,
}


def from_flags(*groups: object) -> Settings:
    given = {_RENAMED.get(flag, flag): value for g in groups for flag, value in vars(g).items()}
    return {n: _PARSERS[n](v) if n in _PARSERS else v for n, v in given.items() if v is not None}


def study_defaults() -> Settings:
    """Return the defaults that study.toml spells out, so that it keeps its meaning if one changes."""
    declared = {key: option.default for key, option in _DECLARED.items()}
    return {key: value for key, value in declared.items() if several(value)} | {"trim": STUDY_TRIM}


def with_resolved_defaults(settings: Settings, used: Settings) -> Settings:
    """Return the settings with the defaults that depend on the data, as a result has `used` them.

    The default learners get a key of their own, since naming them in `models` asks for their refits.
    """
    learners = {} if "models" in settings else {"default_models": list(used["models"])}
    return settings | learners | {"debias": used["debias"]}


def group(text: object, by: object) -> object:
    """Return the group that a text names. With several `by` columns it is written BRA:2012."""
    several_columns = (
        isinstance(text, str) and len(several(by)) > 1 and text not in ("pooled", "overall")
    )
    return tuple(str(text).split(":", len(several(by)) - 1)) if several_columns else text


def needs_every_column(settings: Settings) -> bool:
    """Tell whether the whole file must be read.

    Links, patterns and imputations bring in columns that no setting names.
    """
    listed_names = any(isinstance(settings.get(key), list) for key in ("target", "by"))
    unnamed = {"one_hot", "derived", "replicate_weights", "imputation"} & set(settings)
    return bool(listed_names or unnamed) or not isinstance(settings.get("features"), list)


def _keys(*groups: type) -> list[str]:
    return [_RENAMED.get(flag, flag) for group in groups for flag in group.__annotations__]


def listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _check_table(
    path: Path, table: Settings, known: Sequence[str], inner_tables: Sequence[str] = ()
) -> None:
    for key, value in table.items():
        if key not in known:
            raise unknown(f"setting, in {path},", key, known)
        if key in inner_tables and not isinstance(value, dict):
            raise AlescoreError(
                f"In {path}, {key} must be a table, written {key} = {{name = ...}}."
            )


def read_config(path: Path) -> Settings:
    """Return the settings in a study.toml. Its paths are relative to its folder."""
    try:
        config = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise AlescoreError(
            f"Cannot read {path}: {getattr(error, 'strerror', None) or error}."
        ) from error
    top = ["files", "sha256", "default_models", "read", "prepare", *_keys(Measuring, Designing)]
    _check_table(path, config, top, ["read", "prepare", *_TABLES])
    _check_table(path, config.get("read", {}), _keys(Reading))
    _check_table(
        path, config.get("prepare", {}), _PREPARING, ["recode", "bands", "mean_of", "keep"]
    )
    config["files"] = [path.parent / str(file) for file in listed(config.get("files"))]
    if "grid_from" in config:
        config["grid_from"] = path.parent / str(config["grid_from"])
    defaults = tuple(map(str, listed(config.pop("default_models", None))))
    if defaults and defaults not in DEFAULT_MODELS.values():
        config.setdefault("models", list(defaults))
    return config


def config_text(settings: Settings, folder: Path) -> str:
    import tomli_w

    def relative(path: Path) -> str:
        shared = path.resolve().anchor == folder.resolve().anchor
        return Path(
            os.path.relpath(path.resolve(), folder.resolve()) if shared else path.resolve()
        ).as_posix()

    portable = {
        key: relative(value) if isinstance(value, Path) else value
        for key, value in settings.items()
    }
    portable["files"] = [relative(file) for file in settings["files"]]
    head = f"# Written by alescore {alescore.__version__}. Repeat with: alescore study --config study.toml\n"
    return head + tomli_w.dumps(portable)


def column(name: Any, columns: Sequence[str]) -> str:
    """Return the column that a name means, whatever its letter case."""
    close = [known for known in columns if fold(known) == fold(str(name))]
    if str(name) not in columns and len(close) != 1:
        raise unknown("column", name, columns)
    return str(name) if str(name) in columns else close[0]


def _renamed(key: str, value: Any, rename: Callable[[object], str]) -> Any:
    """Return a setting, with the columns that it names renamed."""
    match _DECLARED[key].columns if key in _DECLARED else "nothing":
        case _ if key == "replicate_weights":  # the library matches patterns itself
            return value
        case "keys":
            return {rename(name): item for name, item in value.items()}
        case "members":
            return {name: [rename(member) for member in listed(v)] for name, v in value.items()}
        case "value" if isinstance(value, list):
            return [rename(name) for name in value]
        case "value" if key != "interactions" and (key, value) != ("features", "common"):
            return rename(value)
    return value


def named_columns(settings: Settings) -> list[str]:
    named: list[str] = []

    def note(name: object) -> str:
        named.append(str(name))
        return str(name)

    for key, value in settings.items():
        _renamed(key, value, note)
    return named


def as_arguments(settings: Settings, columns: Sequence[str]) -> Settings:
    """Keyword arguments for the library, with names spelt as the data spells them."""
    columns = [*columns, *settings.get("one_hot", ())]
    # One column's own name may hold a comma.
    whole = {tuple(map(fold, items(name))): name for name in map(str, columns) if "," in name}
    settings = settings | {
        key: whole.get(tuple(fold(str(name)) for name in value), value)
        for key, value in settings.items()
        if key in ("target", "by") and isinstance(value, list)
    }
    arguments = {
        key: _renamed(key, value, lambda name: column(name, columns))
        for key, value in settings.items()
        if key in _DECLARED
    }
    if "population" in arguments:
        arguments["population"] = group(arguments["population"], arguments.get("by"))
    if "grid_from" in settings:
        arguments["grid"] = {
            **alescore.load(settings["grid_from"]).grid,
            **arguments.get("grid", {}),
        }
    return arguments
