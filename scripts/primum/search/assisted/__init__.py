"""Assisted policy search (Lu and Murphy): a linear rule for each of several decisions."""

from primum.search.assisted.solve import search_path

__all__ = ["search_path"]
