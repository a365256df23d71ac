"""The end of a run decides which URLs are pages: identity, removal, and the guard against mass removal."""
