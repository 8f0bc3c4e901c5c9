import pytest

from pipeline_defs.extraction.pricing.trials import read_trial


@pytest.mark.parametrize(
    ("line", "days"),
    [
        ("Start your 14-day free trial", 14),
        ("Free for 30 days, then $9/month", 30),
        ("Try it free for two weeks. Cancel any time.", 14),
        ("1 month trial", 30),
        ("30 Tage kostenlos testen", 30),
        ("Essai gratuit de 15 jours", 15),
        ("14日間の無料トライアル", 14),
        ("30-day money-back guarantee. 7-day trial.", 7),
        ("Try it with a 30-day money-back guarantee", None),
        ("Pay yearly and get 2 months free", None),
        ("Free plan with 7 days of history", None),
        ("Start a free trial", None),
    ],
)
def test_a_trials_length_is_read_and_no_other_span(line, days):
    assert read_trial(["Pricing", line]) == (days and (days, line))
