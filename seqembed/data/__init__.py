"""Reading, `Corpus`, encoding and batching. Nothing here knows of models."""
