"""The groups of flags that commands share. A flag that is not given is None."""

from dataclasses import dataclass, make_dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeAlias

from cyclopts import Group, Parameter

from alescore.base.checking import Option, several
from alescore.base.design import Design
from alescore.base.options import Options

Repeated = Annotated[list[str] | None, Parameter(allow_leading_hyphen=True, json_list=False)]
Text = Annotated[str | None, Parameter(allow_leading_hyphen=True)]
# In the order of --help: the common flags first.
_COMMON, _OUTPUT, _SURVEY, _FEATURES, _GRID, _MORE, _FILES, _RUNNING = (
    Group(name, sort_key=place)
    for place, name in enumerate(
        [
            "The question",
            "Output",
            "Survey designs",
            "Features",
            "The grid",
            "More options",
            "Reading files",
            "Running",
        ]
    )
)
_GROUP_OF = {
    name: group
    for group, members in (
        (
            _COMMON,
            "target features exclude by debias smooth missing models pos_label "
            "top_fraction target_type population scale exposure follow_up horizon focus adjust subgroups",
        ),
        (
            _SURVEY,
            "sample_weight cluster strata lonely replicate_weights replicate_method "
            "replicate_scale jackknife_zones fpc imputation",
        ),
        (_FEATURES, "categories reference one_hot derived special labels families"),
        (_GRID, "bins trim grid extra_edges at convention"),
    )
    for name in members.split()
}


@Parameter(name="*", group=_FILES)
@dataclass(frozen=True, kw_only=True)
class Reading:
    encoding: str | None = None
    """The text's encoding. Detected among UTF-8, UTF-16 and cp1252."""
    separator: str | None = None
    """One character, or 'tab'. Detected."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark. Detected."""
    header_row: int | None = None
    """The row that names the columns, counted from 1. Detected."""
    skip_rows: str | None = None
    """Rows to leave out, counted from 1: 2,3."""
    sheet: str | None = None
    """The workbook's sheet. By default the longest."""
    index_name: str | None = None
    """Keep a first column that has no name, under this name."""
    na_values: Repeated = None
    """More codes for missing: -99,999 everywhere, or COLUMN=-99. Repeatable."""
    text: str | None = None
    """Columns to read as levels, as written: a,b."""
    letter_case: Literal["merge", "keep"] | None = None
    """Whether Yes and yes are one level or two."""
    source: str | None = None
    """Add a column of this name, with each row's file. --by file does it for you."""


@Parameter(name="*", group=_FEATURES)
@dataclass(frozen=True, kw_only=True)
class Preparing:
    expand: str | None = None
    """The column of counts in a table of frequencies. Each cell becomes so many rows."""
    recode: Repeated = None
    """COLUMN=OLD:NEW,OLD:NEW. No NEW makes a value missing. Repeatable."""
    bands: Repeated = None
    """COLUMN=18.5,25 for cut points (a single one ends in a comma), or COLUMN=4 for quartiles. Repeatable."""
    mean_of: Repeated = None
    """NAME=a,b: a new column in place of its parts. Repeatable."""


_TYPES: dict[str, type] = {"int": int, "float": float, "switch": bool}
_WRITTEN = {
    "list": " A list is a,b.",
    "repeated": " Repeatable.",
    "pairs": " NAME=VALUE; repeatable.",
    "pairs of lists": " NAME=a,b; repeatable.",
}


def _annotation(name: str, declared: Option) -> object:
    repeated = declared.syntax in ("repeated", "pairs", "pairs of lists")
    kind: Any = list[str] if repeated else _TYPES.get(declared.syntax, str)
    kind = Literal[declared.choices] if declared.choices else kind
    default = ",".join(map(str, several(declared.default))) if declared.default else ""
    text = declared.help + _WRITTEN.get(declared.syntax, "") + (f" ({default})" if default else "")
    hyphens = repeated or declared.syntax == "text"
    return Annotated[
        kind | None,
        Parameter(
            help=text,
            group=_GROUP_OF.get(name, _MORE),
            allow_leading_hyphen=hyphens,
            negative=f"--no-{name}" if declared.syntax == "switch" else (),
            json_list=False,
        ),
    ]


def _flags_of(options: dict[str, Option], **more: object) -> Any:
    """Return a flag for each declared option."""
    kinds = {d.flag or name: _annotation(name, d) for name, d in options.items()} | more
    made = make_dataclass(
        "Flags",
        [(flag, kind, None) for flag, kind in kinds.items()],
        frozen=True,
        kw_only=True,
    )
    made.__module__ = __name__  # Cyclopts does not look inside the standard library's classes
    return Parameter(name="*")(made)


if TYPE_CHECKING:
    Measuring: TypeAlias = object
    Designing: TypeAlias = object
else:
    _SHARED = {
        n: d
        for n, d in Design.declarations().items()
        if n in ("sample_weight", "by", "conf_level", "time", "cluster", "exposure")
    }
    _GRID_FROM = Annotated[
        Path | None, Parameter(help="A saved result whose grid to use.", group=_GRID)
    ]
    Measuring = _flags_of(Options.declarations() | _SHARED, grid_from=_GRID_FROM)
    Designing = _flags_of({n: d for n, d in Design.declarations().items() if n not in _SHARED})


@Parameter(name="*", group=_RUNNING)
@dataclass(frozen=True, kw_only=True)
class Running:
    jobs: int = -1
    """Workers; -1 is every core."""
    scheduler: str | None = None
    """The address of a Dask scheduler."""


@Parameter(name="*", group=_OUTPUT)
@dataclass(frozen=True, kw_only=True)
class Showing:
    out: Path | None = None
    """A folder for the report, the result and its tables. A study resumes from it."""
    overwrite: bool = False
    """Replace files that another run wrote, or that alescore did not."""
    format: Literal["table", "csv", "json"] = "table"
    """Of standard output. csv and json hold probabilities, not percentage points."""
    table: str | None = None
    """Print this table, such as trend, focus or describe, and write it to --export."""
    change: str | None = None
    """A,B: print group B minus group A. With several --by columns, a group is BRA:2012."""
    decompose: str | None = None
    """A,B: print that change by part: relationship and population."""
    gap: str | None = None
    """A,B: print why a fitted model's mean prediction in segment B differs from that in A."""
    difference: str | None = None
    """A,B: print model B minus model A."""
    over: str | None = None
    """With several --by columns: the one that --table trend runs over."""
    contrast: Repeated = None
    """FEATURE=A,B: print and export its effect from A to B. A+B pools levels. Repeatable."""
    measure: Literal["difference", "ratio", "odds-ratio", "hazard-ratio"] | None = None
    """The scale of contrasts, and of the tables and charts of a focus."""
    only: str | None = None
    """The features that --table, --export and --plot show: a,b."""
    only_model: str | None = None
    """The models that they show: a,b."""
    only_group: str | None = None
    """The one group that they show."""
    export: Path | None = None
    """Write the chosen table for a manuscript: .docx, .md, .tex, .xlsx or .csv."""
    report: Path | None = None
    """Write the report: .docx for a Word document, or .html."""
    plot: Repeated = None
    """KIND=FILE: write a chart as .svg, .pdf or .png. Repeatable."""
    metric: str | None = None
    """The metric of --table, --export and --plot: mua, aua, uas, aabsa, slope or ratio."""


READING = Reading()
PREPARING = Preparing()
MEASURING = Measuring()
DESIGNING = Designing()
RUNNING = Running()
SHOWING = Showing()
