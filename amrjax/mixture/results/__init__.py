"""What the mixture returns: one fit, a screen of many, and the changes between its periods."""
