"""For equal sums in different shapes. Fingerprints find witnesses and groups that cancel; exact arithmetic proves."""
