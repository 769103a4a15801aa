"""Speed and memory, as ratios from one run. `docs/reference/speed.md` has the method."""
