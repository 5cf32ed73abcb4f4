"""The report: a Word document, or one page that needs no network. Neither holds rows of data.

Each chart goes in once, as a template, and each display table with its cells already written out.
The page's script shows the rows that the reader's choices select, and formats no number of its own.
"""

from pathlib import Path

from alescore.base.errors import AlescoreError
from alescore.base.files import PathLike
from alescore.results.frames.registry import Choice
from alescore.results.records import Record


def write_report(record: Record, path: PathLike, choice: Choice) -> Path:
    """Write the page or the Word document, as the path's ending says."""
    from alescore.output.report.document import write_document
    from alescore.output.report.page import write_page

    writers = {".html": write_page, ".htm": write_page, ".docx": write_document}
    if (suffix := Path(path).suffix.lower()) not in writers:
        raise AlescoreError(f"A report's file must end in .html or .docx; got {Path(path).name!r}.")
    return writers[suffix](record, path, choice)
