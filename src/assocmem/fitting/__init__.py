"""Learn the noise from cues, and compare the rules on them."""
