"""The weekly submission."""

import dagster as dg

defs = dg.Definitions()
