"""What a run tells people: totals, the audit, and the files that show them."""
