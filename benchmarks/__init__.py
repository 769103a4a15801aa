"""Speed and memory, as ratios from one run. `docs/speed.md` has the method."""
