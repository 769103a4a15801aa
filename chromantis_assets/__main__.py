"""Lets `python -m chromantis_assets` stand for the command `chromantis`."""

from chromantis_assets.cli import main

main()
