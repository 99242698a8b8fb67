"""Methods that choose a randomization."""
