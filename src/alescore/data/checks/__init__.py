"""The audit: what in a table would mislead, and what is done about it.

`findings.py` declares every check with its action. The other modules find faults, and change nothing.
"""
