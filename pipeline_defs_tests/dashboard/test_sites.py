import sqlalchemy as sa


def test_a_hold_is_shown_and_a_button_lifts_it(page, call, db):
    hold = "UPDATE site_paces SET held_until = now() + interval '5 hours', held_by_status = 429"
    site = "INSERT INTO site_paces (site, last_slot_at) VALUES ('a.example:8080', now())"
    db.transact(lambda conn: conn.execute(sa.text(f"TRUNCATE site_paces; {site}; {hold}")))
    page.goto("/attention")
    assert "with HTTP 429" in page.inner_text("#holds")
    page.click("#holds li button")
    assert "Lifted" in page.get_by_role("status").inner_text()
    assert call("GET /api/holds").json()["total"] == 0


def test_an_outage_needs_attention_after_30_days(call, db):
    def last_for(days):
        outage = sa.text("""
            INSERT INTO site_outages (domain_id, reason, started_at, last_seen_at)
            SELECT min(domain_id), 'It shows <b>nothing</b>.', now() - make_interval(days => :days),
                now()
            FROM tracked_items
        """)
        with db.begin() as conn:
            conn.execute(sa.text("TRUNCATE site_outages"))
            conn.execute(outage, {"days": days})
        [listed] = call("GET /api/outages").json()["items"]
        return listed["is_long"], "It shows &lt;b&gt;nothing" in call("GET /attention").text

    assert [last_for(29), last_for(30)] == [(False, False), (True, True)]
