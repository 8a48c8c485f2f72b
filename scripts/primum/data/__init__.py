"""Reading tables, checking them and encoding them as a cohort."""
