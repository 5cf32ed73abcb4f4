"""report.html: one file that needs no network and holds no rows of data.

Each chart goes in once, as a template, and each display table with its cells already written out.
The page's script shows the rows that the reader's choices select, and formats no number of its own.
"""
