"""Distributions, and the named physical parameters that they are drawn for."""
