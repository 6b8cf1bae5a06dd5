"""Files and DataFrames, as laboratories save them, to the canonical table."""
