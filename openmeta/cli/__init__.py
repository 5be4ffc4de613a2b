"""The `openmeta` command: parsing and printing only. Commands import what they need when they run."""

from openmeta.cli.entry import main

__all__ = ["main"]
