"""Runs `opscope report`, and takes its text apart."""
import json
import re

from harness import ENV, opscope


def report(*arguments, width=120):
    return opscope("report", *arguments, env={**ENV, "COLUMNS": str(width)}).stdout


def report_json(*arguments):
    return json.loads(opscope("report", "--json", *arguments).stdout)


def by_name(entries):
    return {entry["name"]: entry for entry in entries}


def cells(line):
    """Two spaces part the columns, but may also stand inside an interval."""
    return re.split(r" {2,}", re.sub(r"(?<=\d) - +", " - ", line).strip())


def row(text, last, after=""):
    """The cells of the first line, from the text `after`, that has this cell."""
    return next(found for found in map(cells, text[text.index(after):].splitlines())
                if last in found)
