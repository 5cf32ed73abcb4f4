"""`alescore reproduce`."""

from pathlib import Path
from typing import Literal

import alescore
from alescore.base.errors import AlescoreError
from alescore.base.files import sha256
from alescore.base.text import printable
from alescore.cli import output
from alescore.cli.folder import Folder
from alescore.cli.ledger import protect


def reproduce(
    name: Literal["breast-cancer", "enem", "schools", "robustness"],
    /,
    *,
    out: Path,
    data: Path | None = None,
    all_schools: bool = False,
    seed: int = 0,
    overwrite: bool = False,
) -> None:
    """Run one of the paper's experiments, and write its tables and figures.

    Parameters
    ----------
    name
        The experiment.
    out
        The folder to write.
    data
        For enem: INEP's "ENEM por Escola" file, or a table of schools by year.
    all_schools
        For enem: keep federal and private schools, which the paper leaves out.
    seed
        For schools and robustness: the simulation's seed (0).
    overwrite
        Replace another run's files there.
    """
    from alescore.experiments import breast_cancer, enem, outputs, robustness, schools

    if (name == "enem") != (data is not None):
        raise AlescoreError(
            '--data is for enem, which needs it: INEP\'s "ENEM por Escola" file. See docs/experiments.md.'
        )
    table = None if data is None else alescore.read_table(data)
    held = tuple(
        path.name
        for path in out.glob("*")
        if path.suffix in (".csv", ".png", ".svg", ".html", ".tex", ".json")
    )
    protect([data], [out / name for name in held])
    run = [name, data and sha256(data), all_schools, seed]
    with Folder(out, run, overwrite=overwrite, files=held) as folder:
        if name == "enem":
            made = enem.run(table, all_schools=all_schools)
        elif name == "breast-cancer":
            made = breast_cancer.run()
        else:
            made = (schools if name == "schools" else robustness).run(seed)
        for file, writer in outputs.writers(made).items():
            folder.write(file, writer)
    print("\n".join(map(printable, made.summary)))
    output.say("Written", out)
