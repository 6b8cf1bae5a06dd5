"""Results as people read them. Works on tables and arrays, and knows nothing of the models."""
