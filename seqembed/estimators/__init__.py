"""scikit-learn estimators over the networks, and their file format."""
