"""The search for `rule: tree`."""

from primum.search.tree.shaping import search_path

__all__ = ["search_path"]
