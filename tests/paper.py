"""The Hopper paper's problem, under short names."""

from drlib.report.hopper_study import Problem

SOURCE, TARGET = "drlib/HopperSource-v0", "drlib/HopperTarget-v0"
PAPER = Problem()
transfer, within_kg, within_share = PAPER.transfer, PAPER.within_kg, PAPER.within_share
