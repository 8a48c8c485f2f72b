"""From a study file and a table, as users have them, to a checked cohort."""
