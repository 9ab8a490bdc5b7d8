"""Binary decision diagrams through dd, and the bridge to pyeda."""
