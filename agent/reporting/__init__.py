"""What a finished run is good for: the report, recommendations and exports."""
