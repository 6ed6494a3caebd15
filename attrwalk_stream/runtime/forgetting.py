"""Erases the dead letters and unsent results that name a forgotten node, and finds where its id remains."""

import json
import re
from dataclasses import dataclass, field
from typing import Any

from attrwalk_stream.formats.messages import Envelope
from attrwalk_stream.ingest.letter_ends import ends_of
from attrwalk_stream.settings import MAPPING, Settings, settings_for_store
from attrwalk_stream.store import dead_letters, erasing, outbox
from attrwalk_stream.store.database import Store
from attrwalk_stream.system.plurals import count_of

ATTRIBUTES_SHOWN = 10


@dataclass
class Remaining:
    """The places that hold a forgotten node's id, but not as that node."""

    attributes: dict[str, int] = field(default_factory=dict)  # the number of nodes, by attribute
    other_dead_letters: int = 0
    unreadable_dead_letters: int = 0

    def described(self) -> str:
        """Return sentences for the user, or an empty text if nothing remains."""
        places = [
            f"in the attribute {name!r} of {count_of(nodes, 'node')}"
            for name, nodes in list(self.attributes.items())[:ATTRIBUTES_SHOWN]
        ]
        if (more := len(self.attributes) - ATTRIBUTES_SHOWN) > 0:
            places.append(f"in {count_of(more, 'more attribute')}")
        if self.other_dead_letters:
            places.append(f"in {count_of(self.other_dead_letters, 'dead letter')} of other nodes")
        if self.unreadable_dead_letters:
            places.append(
                f"in {count_of(self.unreadable_dead_letters, 'dead letter')} whose nodes cannot be read "
                "(see `attrwalk export dead-letters`; `forget` takes --fields and --columns)"
            )
        return f"The id remains {', and '.join(places)}." if places else ""


@dataclass
class Erasure:
    events: int = 0
    held: int = 0
    dead_letters: int = 0
    results: int = 0
    remaining: Remaining = field(default_factory=Remaining)


def mapping_of(settings: Settings) -> dict[str, Any]:
    """Return those of the `MAPPING` settings that were given."""
    return settings.model_dump(include=set(MAPPING), exclude_defaults=True, mode="json")


def erase_records(store: Store, node: str, kind: str | None) -> Erasure:
    """Erase the dead letters and unsent results that have the node at an end. Call it inside a transaction."""
    settings = settings_for_store(store.head.mapping, store.head.settings)
    word, own, remaining = _as_a_word(node), [], Remaining()
    for batch in dead_letters.with_unsent(store).to_batches(max_chunksize=1_024):
        for letter in batch.to_pylist():
            key, headers, decoded = Envelope.unpacked(letter["envelope"])
            raw = b" ".join(filter(None, [letter["raw"], decoded, key, *(value for _, value in headers)]))
            # In binary formats, the bytes around an id may happen to be letters.
            holds_id = word.search(raw) or (b"\0" in raw and node.encode() in raw)
            if not (holds_id or b"\\" in raw or node in (letter["src"], letter["dst"])):
                continue
            ends = ends_of(letter, settings)
            if ends.include(node, kind):
                own.append((letter["serial"], letter["unsent"]))
            elif holds_id and ends.are_all_known:
                remaining.other_dead_letters += 1
            elif holds_id:
                remaining.unreadable_dead_letters += 1
    letters, unsent = (list({serials[place] for serials in own} - {None}) for place in (0, 1))
    dead_letters.remove(store, letters)
    outbox.remove(store, unsent)
    results = len(unsent) + erasing.erase_results(store, node, kind)
    return Erasure(dead_letters=len(letters), results=results, remaining=remaining)


def _as_a_word(node: str) -> re.Pattern[bytes]:
    """Return a pattern for the id as plain text, CSV and JSON spell it, but not as a part of a longer id."""
    in_json = {json.dumps(node, ensure_ascii=is_ascii)[1:-1] for is_ascii in (True, False)}
    spellings = {node, node.replace('"', '""'), *in_json, *(text.replace("/", "\\/") for text in in_json)}
    any_spelling = b"|".join(re.escape(text.encode()) for text in spellings)
    return re.compile(rb"(?<![\w@-])(?<!\w\.)(%b)(?![\w@-]|\.\w)" % any_spelling)
