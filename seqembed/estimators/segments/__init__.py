"""Groups of like sequences, and what tells each from the rest."""
