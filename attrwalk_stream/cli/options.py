"""Options that several commands share, so that each means the same everywhere."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

StoreOption = Annotated[str | None, Parameter(help="The store's folder. Default: attrwalk-store.")]
JsonOption = Annotated[bool, Parameter(name="--json", negative="", help="Print JSON.")]
ModelOption = Annotated[str | None, Parameter(help="Use this saved model, and train nothing.")]
Flag = Annotated[bool, Parameter(negative="")]
Switch = Annotated[bool | None, Parameter(negative="")]


@Parameter(name="*", group="Reading records")
@dataclass(frozen=True, kw_only=True)
class Reading:
    columns: str | None = None
    """The columns of a text file in order, such as ts,src,dst. A _ skips one."""
    fields: str | None = None
    """Your own names for fields, such as src=payer.id,dst=payee.id."""
    ops: str | None = None
    """Your own names for operations, such as c=add,d=delete,u=skip."""
    comments: bool | None = None
    """Whether a line that starts with # or % is a comment, where it could be an id."""


@Parameter(name="*", group="Reading records")
@dataclass(frozen=True, kw_only=True)
class Checking:
    time_unit: str | None = None
    """The unit of numeric times: s, ms, us or ns. Default: whichever gives plausible dates."""
    skip_bad: Switch = None
    """Go on past bad records."""


@Parameter(name="*", group="Shaping a new store")
@dataclass(frozen=True, kw_only=True)
class Shaping:
    window: str | None = None
    """Edges expire this long after their last add, such as 30d. Default: never."""
    retention: str | None = None
    """How long the log, pairs' history and idle nodes are kept. Default: twice the window."""
    undirected: Switch = None
    """a→b and b→a are the same."""
    bipartite: Switch = None
    """Sources and destinations are nodes of two kinds, even where ids coincide."""
    structural: Switch = None
    """Roles come from the graph's structure alone, without recent activity."""
    max_roles: int | None = None
    """The most roles there may be. Default: 128."""
    dimensions: int | None = None
    """The length of a role's vector. Default: 32."""
    seed: int | None = None
    """The seed of all learning. Default: 0."""


@Parameter(name="*", group="Kafka")
@dataclass(frozen=True, kw_only=True)
class Kafka:
    group: str | None = None
    """The consumer group that mirrors the store's offsets. Default: attrwalk- and the store's id."""
    accept_gap: Switch = None
    """Go on from the earliest records where offsets are lost, or the topic was created again."""
    role_topic: str | None = None
    """Send role changes to this topic: a name on the source's brokers, or a kafka:// address."""
    surprise_topic: str | None = None
    """Send each event's surprise score to this topic."""
    dead_letter_topic: str | None = None
    """Send dead letters to this topic."""


def store_folder(store: str | None) -> Path:
    from attrwalk_stream.settings import configured

    return configured({"store": store})[0]


def flags(*groups: Reading | Checking | Shaping | Kafka | None) -> dict[str, object]:
    return {name: value for group in groups if group for name, value in vars(group).items()}
