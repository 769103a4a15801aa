"""What every model shares: weeks, the problem, panels, masks and forecasts."""
