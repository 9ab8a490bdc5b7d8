"""`check`: properties of one model, each put to the search as a question about sums of trees."""
