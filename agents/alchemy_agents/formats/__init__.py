"""What earlier releases stored, upgraded from data to data. Nothing else knows an older format."""
