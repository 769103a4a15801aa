"""The checks of hubValidations, under its names, and Chromantis's own checks of plausibility."""
