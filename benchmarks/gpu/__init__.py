"""`make gpu-check`: whether a GPU gives the CPU's results, and how fast. See docs/reference/gpu.md."""
