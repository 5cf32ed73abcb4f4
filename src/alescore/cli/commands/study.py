"""`alescore study`."""

from pathlib import Path

import alescore
from alescore.base.checking import names, several
from alescore.base.errors import AlescoreError
from alescore.base.files import sha256
from alescore.cli import cluster, inputs, output, settings
from alescore.cli.flags import (
    DESIGNING,
    MEASURING,
    PREPARING,
    READING,
    RUNNING,
    SHOWING,
    Designing,
    Measuring,
    Preparing,
    Reading,
    Running,
    Showing,
)
from alescore.cli.selecting import contrast_edges


def study(
    *files: Path,
    config: Path | None = None,
    designing: Designing = DESIGNING,
    measuring: Measuring = MEASURING,
    showing: Showing = SHOWING,
    reading: Reading = READING,
    preparing: Preparing = PREPARING,
    running: Running = RUNNING,
) -> None:
    """Fit models to a table, and measure each feature's effect with intervals.

    Parameters
    ----------
    files
        CSV, TSV, xlsx, Parquet, Feather, Stata, SPSS, SAS or R. Several stack.
    config
        A study.toml. Flags override it.
    """
    saved = {} if config is None else settings.read_config(config)
    given = (
        saved
        | settings.from_flags(designing, measuring)
        | {"files": list(files) or saved.get("files", [])}
    )
    chosen: settings.Settings = settings.study_defaults() | given
    output.check_outputs(showing, [*chosen["files"], chosen.get("grid_from")], config=config)
    chosen["read"] = inputs.with_file_column(
        saved.get("read", {}) | settings.from_flags(reading), chosen.get("by"), chosen["files"]
    )
    if steps := saved.get("prepare", {}) | settings.from_flags(preparing):
        chosen["prepare"] = steps
    if "target" not in chosen:
        raise AlescoreError("Name the outcome's column with --target.")
    if showing.metric == "slope" and chosen.get("debias") is False:
        raise AlescoreError("Only the debiased estimate has a slope. Leave out --no-debias.")
    if showing.table == "coefficients":
        chosen["comparators"] = list(names([*several(chosen.get("comparators")), "coefficient"]))
    data, arguments = inputs.study_input(chosen)
    if edges := contrast_edges(showing, data, arguments):
        arguments["extra_edges"] = chosen["extra_edges"] = edges
    chosen["sha256"] = [sha256(file) for file in chosen["files"]]
    if not files and saved.get("sha256", chosen["sha256"]) != chosen["sha256"]:
        output.say("Warning", f"The data has changed since {config} was written.")
    debiasing = {"debias": arguments.get("debias") is not False}
    run = [arguments | debiasing, chosen["read"], chosen.get("prepare"), chosen["sha256"]]
    with output.folder_of(showing, run) as folder, cluster.connected(running.scheduler):
        checkpoint = folder.checkpoint if folder else None
        result = alescore.study(
            data, **arguments, n_jobs=running.jobs, checkpoint=checkpoint, progress=True
        )
        chosen = settings.with_resolved_defaults(chosen, result.settings)
        repeat = settings.config_text(chosen, folder.path) if folder else None
        output.show(result, showing, folder, repeat)
