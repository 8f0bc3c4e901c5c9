"""Everything that users read from the stored prices: comparisons, alerts, reports and exports.

`prices` defines which prices and changes count, and `changes` how each kind of change is shown.
"""
