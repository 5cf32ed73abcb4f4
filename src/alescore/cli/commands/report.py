"""`alescore report`."""

from dataclasses import replace
from pathlib import Path

import alescore
from alescore.base.errors import AlescoreError
from alescore.base.files import sha256
from alescore.cli import output
from alescore.cli.flags import SHOWING, Showing


def report(*results: Path, showing: Showing = SHOWING) -> None:
    """Print or redraw a saved result, or compare several.

    Parameters
    ----------
    results
        result.json files, or the folders that hold them.
    """
    paths = [path / "result.json" if path.is_dir() else path for path in results]
    if not paths:
        raise AlescoreError("Name at least one saved result.")
    names = [path.resolve().parent.name if path.stem == "result" else path.stem for path in paths]
    names = names if len(set(names)) == len(names) else [str(path) for path in paths]
    loaded = {name: alescore.load(path) for name, path in zip(names, paths, strict=True)}
    result = alescore.compare(loaded) if len(loaded) > 1 else loaded[names[0]]
    own = showing.out is not None and [path.resolve() for path in paths] == [
        showing.out.resolve() / "result.json"
    ]
    if own:  # redrawing in place writes the report, and leaves the run's other files alone
        output.check_outputs(
            replace(showing, out=None), paths, more=[paths[0].parent / "report.html"]
        )
        output.show(result, showing)
        return
    output.check_outputs(showing, paths)
    with output.folder_of(showing, [sha256(path) for path in paths]) as folder:
        output.show(result, showing, folder)
