"""Plots of result tables. Matplotlib is imported when one is drawn, and pyplot never."""
