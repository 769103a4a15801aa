"""Networks whose every parameter has a leading axis of independent members."""
