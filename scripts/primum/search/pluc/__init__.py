"""Policy learning under constraint (Fuentes, Even, Josse and Chambaz), for one decision."""
