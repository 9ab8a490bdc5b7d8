"""Models as SQL and as C. Nothing here proves the text right: it is read back."""
