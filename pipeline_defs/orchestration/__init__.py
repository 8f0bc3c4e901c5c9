"""Everything that knows Dagster: assets, resources, jobs, schedules and sensors."""
