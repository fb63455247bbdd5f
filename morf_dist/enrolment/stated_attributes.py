"""The attributes that a source's rows state, weighed against each other and the gallery's."""

from collections.abc import Collection, Mapping, Sequence

from morf_dist.core.attributes import MAX_ATTRIBUTES, checked_attributes, fingerprint
from morf_dist.core.errors import UsageError
from morf_dist.inputs.sources import Entry

_NAMESAKES = "if they are two people, give them different names"


def stated_by(entry: Entry, keys: Sequence[str]) -> dict[str, str]:
    """The row's cells in these columns, whose case and spacing don't matter. Raises `Rejected`."""
    cells = {}
    for key in keys:
        column = key if key in entry.columns else "_".join(key.lower().split())
        if column not in entry.columns:
            others = ", ".join(entry.columns)
            raise UsageError(
                f"the source has no column {key!r} to store as an attribute; "
                + (f"it has {others}" if others else "give a table with more than path and subject")
            )
        cells[key] = entry.columns[column]
    return checked_attributes(cells)


def reconciled(
    stored: Mapping[str, str],
    superseded: Collection[str],
    rows: Sequence[Mapping[str, str]],
    own: Collection[int],
    unusable: Collection[int],
) -> tuple[dict[str, str], dict[int, str]]:
    """A person's attributes after the `rows` of their name, and why any row must be left out.

    Only the rows in `own`, whose photos the person has already, can change a stored value: any
    other row may be a namesake's. Rows in `unusable` set nothing, and `superseded` values are
    passed over.
    """
    attributes, rejects = dict(stored), dict[int, str]()
    for key in dict.fromkeys(key for row in rows for key in row):
        said = {
            index: value
            for index, row in enumerate(rows)
            if (value := row.get(key))
            and (value == stored.get(key) or fingerprint(key, value) not in superseded)
        }
        values = set(said.values())
        trusted = {said[index] for index in said if index in own}
        if len(trusted) != 1:
            trusted = {stored[key]} if key in stored else values
        if len(trusted) > 1:
            shown = " and ".join(map(repr, sorted(values)[:2]))
            reason = f"the rows of this name disagree on {key}, with {shown}; {_NAMESAKES}"
            rejects |= {i: reason for i in range(len(rows)) if i in said or i not in own}
            continue
        for index, value in said.items():
            if value not in trusted:
                rejects[index] = (
                    f"this person's {key} is {min(trusted)!r}, and the row says {value!r}; "
                    f"{_NAMESAKES}, and if not, edit the attribute"
                )
            elif index not in unusable:
                attributes[key] = value
    if len(attributes) > MAX_ATTRIBUTES:
        reason = f"a person has at most {MAX_ATTRIBUTES} attributes"
        return dict(stored), dict.fromkeys(range(len(rows)), reason)
    if rejects:
        # A row that is left out for one attribute gives none of its others.
        left_out = {*unusable, *rejects}
        given = {pair for i, row in enumerate(rows) if i not in left_out for pair in row.items()}
        attributes = {**stored, **{k: v for k, v in attributes.items() if (k, v) in given}}
    return attributes, rejects
