"""What people read: sentences, tables, charts, the report and exports.

A `Presentation` is one outcome of a record. A `Selection` says which model, group and metric to show.
The modules of `tables` turn those into a `DisplayTable`, with its units, labels and digits. Every
output renders display tables, and chooses no row and formats no number of its own.
"""
