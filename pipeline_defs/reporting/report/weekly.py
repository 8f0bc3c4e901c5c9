"""Makes the week's report."""

from pipeline_defs.db.database import Database
from pipeline_defs.reporting.report.contents import Report, build_report
from pipeline_defs.settings import Settings


def publish_report(db: Database, settings: Settings) -> Report:
    return build_report(db, settings)
