"""What a change of model does to a user's rows: decisions, outputs, segments, and the words for them."""
