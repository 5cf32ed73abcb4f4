"""One model on some rows: curves and surfaces, in batches and partitions."""
