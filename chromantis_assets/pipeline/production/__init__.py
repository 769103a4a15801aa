"""The weekly submission: releases, forecasts of every hub target, their records, and what to do in a bad week."""
