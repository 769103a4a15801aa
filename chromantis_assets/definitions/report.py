"""The HTML report."""

import dagster as dg

defs = dg.Definitions()
