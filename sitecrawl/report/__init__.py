"""What a run tells people and other programs: its report, as a summary, files, a webhook and telemetry."""
