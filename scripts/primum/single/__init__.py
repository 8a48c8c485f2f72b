"""One decision under caps on harm."""
