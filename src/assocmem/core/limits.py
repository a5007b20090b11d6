"""The largest input that we take. Each is far above real use, and is checked before memory is spent."""

MAX_FEATURES = 100_000_000
MAX_PATTERNS = 2**31 - 1
# Two weights add up to a distance, which a hit stores in 23 bits.
MAX_WEIGHT = 4_000_000
# Hits of one call. They take about 40 bytes each.
MAX_HITS = 200_000_000
