"""For the study of trees: measures, smaller trees, proofs, formulas, encodings and split criteria."""
