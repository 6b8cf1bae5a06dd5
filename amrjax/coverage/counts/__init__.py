"""From isolates, or a table of counts, to `Counts`: what each regimen covers of each pathogen."""
