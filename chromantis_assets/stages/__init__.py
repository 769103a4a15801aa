"""From a recipe to stored fits and forecasts, with the names under which they are cached."""
