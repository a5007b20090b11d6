"""The scans of the rules that only count features: Adaptive, Hamming, Jaccard, Tversky and the matcher."""
