"""Devices, precision, keys, chunking and progress, written once for both models."""
