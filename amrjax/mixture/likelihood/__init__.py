"""The probability of censored readings under the mixture: for a pair of drugs, and for more."""
