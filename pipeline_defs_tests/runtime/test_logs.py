import json

from pipeline_defs.runtime.logs import configure_logging, get_logger

log = get_logger("pipeline_defs.example")


def test_json_lines_have_the_fields_and_no_secret(capsys):
    configure_logging("json", ["key-0123456789"])
    try:
        raise ValueError("bad key-0123456789 at postgresql://me:hunter22@host")
    except ValueError as error:
        log.warning("work raised", stage="domain", counts={"ok": 2}, exc_info=error)
    line = json.loads(capsys.readouterr().err)
    assert (line["event"], line["stage"], line["counts"]) == ("work raised", "domain", {"ok": 2})
    assert line["exception"].endswith("bad *** at postgresql://me:***@host")


def test_a_sites_text_cannot_forge_a_line(capsys):
    configure_logging("text", [])
    log.info("page read", title="Kettle\n[error] \x1b[31mforged")
    (line,) = capsys.readouterr().err.splitlines()
    assert "\x1b" not in line
