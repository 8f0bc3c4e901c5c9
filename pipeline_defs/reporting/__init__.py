"""What people read: outcomes, exports, alerts and briefs."""
