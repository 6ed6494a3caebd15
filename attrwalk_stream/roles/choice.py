"""Which attributes the user wants φ to read."""

from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from attrwalk_stream.errors import InputError, suggestion

OWN = "own"


class Choice(NamedTuple):
    columns: list[str]
    """The chosen derived attributes."""
    own: list[str] | None
    """The chosen user-supplied attributes, or None for all of them."""

    @property
    def has_own(self) -> bool:
        return self.own != []

    def takes(self, own: str) -> bool:
        return self.own is None or own in self.own

    @staticmethod
    def parse(given: str | Iterable[str], groups: Mapping[str, list[str]], own: Collection[str] = ()) -> Choice:
        """Parse group names, column names, `own` and `own.NAME`. A name listed in `own` needs no prefix."""
        names = [name.strip() for name in given.split(",")] if isinstance(given, str) else list(map(str, given))
        known = {name: [name] for group in groups.values() for name in group} | dict(groups)
        columns, chosen = [], []
        for name in names:
            if name in known:
                columns += known[name]
            elif name.startswith(f"{OWN}.") or (name in own and name != OWN):
                chosen.append(name.removeprefix(f"{OWN}."))
            elif name != OWN:
                raise InputError(
                    f"there is no attribute {name!r}{suggestion(name, [*known, *own, OWN])}; choose among "
                    f"{', '.join(groups)}, their columns, {OWN}, and {OWN}.NAME for one of your own"
                )
        return Choice(list(dict.fromkeys(columns)), None if OWN in names else chosen)
