"""A batch run's report: one HTML page, with a section for each analysis."""
