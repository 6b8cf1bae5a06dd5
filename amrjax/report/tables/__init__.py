"""Tables for terminals, notebooks, documents and spreadsheets."""
