"""A memory against itself: neighbours and clusters."""
