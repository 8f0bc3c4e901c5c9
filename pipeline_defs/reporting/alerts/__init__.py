"""From rules, through events and an outbox, to notifications."""
