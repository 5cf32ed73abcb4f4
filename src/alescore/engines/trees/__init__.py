"""The one-pass tree engine: a reader for each library, and one kernel.

Moving a feature to a bin's edge changes a row's leaf only if its path tests that feature, at a threshold
between the value and the edge. Bins are narrow, so most moves change nothing. Each row walks its path
once, and notes the forks where a move goes the other way. Only from there does a detour follow the moved
row.

Values become integer ranks among the thresholds, after the library's own rounding. Large trees are
walked a level at a time, with no branch to mispredict. In small trees a block of rows passes a node as
one vector of bits. Batches of rows run on `n_jobs` threads.
"""
