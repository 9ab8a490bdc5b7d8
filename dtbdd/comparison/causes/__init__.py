"""Why two models differ."""
