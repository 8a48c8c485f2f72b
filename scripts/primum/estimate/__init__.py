"""Models, overlap, doubly robust scores and their bounds."""
