"""Shorthand for what the browser tests do on a page."""


def press(scope, name):
    scope.get_by_role("button", name=name).first.click()


def follow(scope, name):
    scope.get_by_role("link", name=name).first.click()


def row(page, text):
    return page.get_by_role("row").filter(has_text=text).first


def products(page):
    return page.locator("td.main > a")
