"""Pictures of models, and the HTML report of a result."""
