"""Small decision trees, for any number of decisions."""
