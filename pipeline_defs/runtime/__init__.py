"""What every Pricetrail process runs on: its clock, errors, logging and start-up tuning."""
