"""Price history: turns the readings of a page into offers, current prices and changes.

A reading passes through these modules in order:

1. `identity` matches each offer that was read to a stored offer.
2. `edits` and `figures` verify on the page which differences the site made.
3. `comparison` collects them, and holds back those that need a second check.
4. `records` is the form in which the check is stored permanently.
5. `derivation` computes the offers (`known`) and changes from the records.
6. `storage` converts those to rows.

`corrections` are a user's fixes, and `proof` loads a saved page for display.
"""
