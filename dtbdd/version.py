"""The one place that has the version. The build reads it, and reports and graphs record it."""

VERSION = "0.3.0"
