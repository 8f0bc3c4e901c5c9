"""Everything that uses Dagster. The work itself is in the stage packages, which never import it.

project.py builds the definitions from assets/, resources.py, jobs.py, schedules.py and sensors.py.
"""
