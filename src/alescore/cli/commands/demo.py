"""`alescore demo`."""

from pathlib import Path
from typing import Literal

from alescore.cli import output
from alescore.cli.flags import Showing
from alescore.cli.folder import Folder


def demo(
    *,
    data: Literal["breast-cancer", "schools"] = "breast-cancer",
    out: Path = Path("alescore-demo"),
    overwrite: bool = False,
    format: Literal["table", "csv", "json"] = "table",
) -> None:
    """Run a study on data that comes with alescore, and write its report.

    Parameters
    ----------
    data
        scikit-learn's breast cancer data (the default), or 11 years of simulated schools.
    out
        The folder for the report (alescore-demo).
    overwrite
        Replace another run's files there.
    format
        Of standard output.
    """
    from alescore.experiments import breast_cancer, schools

    with Folder(out, "demo", overwrite=overwrite) as folder:
        result = schools.demo() if data == "schools" else breast_cancer.demo()
        output.show(result, Showing(format=format), folder)
