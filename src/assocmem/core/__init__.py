"""The types that every part shares: patterns, rules and results. Nothing here is compiled."""
