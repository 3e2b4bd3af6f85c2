"""An operator's pages. Their commands return no text, note or title."""
