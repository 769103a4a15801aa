"""Chronos-2, a general pretrained forecaster by Amazon, through its makers' library."""
