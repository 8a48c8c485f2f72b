"""Two decisions in a row: assisted policy search."""
