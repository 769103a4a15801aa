"""What is done with finished forecasts: mixtures, calibration, tails, peaks and categories."""
