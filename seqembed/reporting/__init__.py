"""One HTML page on a corpus: its map, segments and outliers, and how the model trained."""
