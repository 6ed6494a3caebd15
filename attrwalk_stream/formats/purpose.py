"""What a file is read for, which decides the questions that its reader asks."""

from enum import Enum, auto


class Purpose(Enum):
    EVENTS = auto()
    """To ingest."""
    FEATURES = auto()
    """To ingest, and to keep the other columns beside each event's features."""
    GRAPH = auto()
    """As a static graph: the time is optional, and a third column without a name is a weight."""
    PAIRS = auto()
    """To score: only a column that is named so is the time."""
    RELAY = auto()
    """To send on to a topic."""

    @property
    def decides_kinds(self) -> bool:
        """Whether the reader must ask if there are two kinds of node. Otherwise the store or the consumer decides."""
        return self in (Purpose.EVENTS, Purpose.FEATURES, Purpose.GRAPH)
