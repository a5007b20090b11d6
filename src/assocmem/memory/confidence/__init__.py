"""How probable each answer is."""
