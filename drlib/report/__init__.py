"""What the notebooks share: parameters, tables, statistics and plots."""
