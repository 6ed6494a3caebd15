"""Settings: their definitions and validation, and loading them from a file, the environment and flags."""

import os
import re
import tomllib
from collections.abc import Mapping
from fractions import Fraction
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError, ValidationInfo, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict, SettingsError

from attrwalk_stream.errors import REBUILD_ADVICE, InputError, suggestion

SETTINGS_FILE, PREFIX = Path("attrwalk.toml"), "ATTRWALK_"
EVENT_FIELDS = ("src", "dst", "ts", "op", "weight", "id", "src_kind", "dst_kind", "type")
NODE_FIELDS = ("node", "kind", "attrs")
SECONDS_IN: dict[str, Fraction | int] = {
    "ms": Fraction(1, 1000),
    "s": 1,
    "m": 60,
    "min": 60,
    "h": 3_600,
    "d": 86_400,
    "w": 604_800,
}

type TimeUnit = Literal["s", "ms", "us", "ns"]
type DateOrder = Literal["dmy", "mdy", "ymd"]
type DecimalMark = Literal[".", ","]
_MARKS = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";", "point": "."}

METHOD = ("phi", "attributes", "label", "delta", "max_roles", "walk", "p", "q", "weighted", "dimensions", "seed")
"""Settings that a stream and `Role2Vec` share."""
SHAPING = ("window", "retention", "undirected", "bipartite", "kinds", "structural", "directed_walks", *METHOD)
"""Settings that a store remembers, and that cannot change once it holds events."""
RESULT_TOPICS = ("role_topic", "surprise_topic", "feature_topic", "dead_letter_topic")
MAPPING = ("fields", "columns", "delimiter", "topics")
"""Settings that say where a record has its nodes."""


class TopicSettings(BaseModel):
    """One topic's own settings. Its `fields` and `ops` are added to the general ones."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    fields: dict[str, str] = {}
    ops: dict[str, Literal["add", "delete", "skip"]] = {}
    type: str | None = None
    time_unit: TimeUnit | None = None

    @field_validator("fields", "ops", mode="before")
    @classmethod
    def _check_as_the_general_ones(cls, pairs: Any, about: ValidationInfo) -> Any:
        name = str(about.field_name)
        try:
            return getattr(Settings.model_validate({name: pairs}), name)
        except ValidationError as error:
            raise ValueError(error.errors()[0]["msg"].removeprefix("Value error, ")) from None


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)
    IS_STATIC: ClassVar[bool] = False

    window: str | None = None
    retention: str | None = None
    undirected: bool = False
    bipartite: bool = False
    kinds: Annotated[str | None, NoDecode] = None
    time_unit: TimeUnit | None = None
    structural: bool = False
    max_roles: int = Field(default=128, ge=2, le=1_024)
    dimensions: int = Field(default=32, ge=2, le=1_024)
    seed: int = Field(default=0, ge=0, lt=2**31)
    phi: Literal["factor", "bins", "label", "identity"] = "factor"
    attributes: Annotated[str | None, NoDecode] = None
    label: str | None = None
    delta: float = Field(default=0.5, gt=0, lt=1)
    walk: Literal["node2vec", "deepwalk", "line", "line1", "line2"] = "node2vec"
    p: float = Field(default=1.0, ge=0.01, le=100)
    q: float = Field(default=1.0, ge=0.01, le=100)
    weighted: bool = False
    directed_walks: bool = False

    columns: Annotated[tuple[str, ...] | None, NoDecode] = None
    fields: Annotated[dict[str, str], NoDecode] = {}
    ops: Annotated[dict[str, Literal["add", "delete", "skip"]], NoDecode] = {}
    comments: bool | None = None
    header: bool | None = None
    delimiter: str | None = Field(default=None, min_length=1, max_length=8, pattern=r'^[^"\r\n]*$')
    encoding: str = "utf-8"
    decimal: DecimalMark | None = None
    date_order: DateOrder | None = None
    date_format: str | None = None
    ids: Literal["text", "integer"] | None = None
    sheet: str | None = None
    skip_bad: bool = False
    batch_size: int = Field(default=16_384, ge=1)

    schema_registry: str | None = None
    topics: dict[str, TopicSettings] = {}
    standby: bool = False
    group: str | None = None
    accept_gap: bool = False
    role_topic: str | None = None
    surprise_topic: str | None = None
    feature_topic: str | None = None
    dead_letter_topic: str | None = None

    @property
    def result_topics(self) -> dict[str, str]:
        """The configured topics, keyed by the name of their result stream."""
        topics = {"roles": self.role_topic, "surprises": self.surprise_topic, "dead_letters": self.dead_letter_topic}
        return {stream: topic for stream, topic in (topics | {"features": self.feature_topic}).items() if topic}

    @property
    def kind_names(self) -> tuple[str, str]:
        """The kinds of a bipartite graph's sources and destinations."""
        src, dst = (self.kinds or "src,dst").split(",")
        return src, dst

    def for_topic(self, name: str) -> Settings:
        """Return the settings under which a topic's records are read."""
        own = self.topics.get(name, TopicSettings())
        merged = {"fields": self.fields | own.fields, "ops": self.ops | own.ops}
        return self.model_copy(update=merged | {"time_unit": own.time_unit or self.time_unit})

    @field_validator("schema_registry")
    @classmethod
    def _check_registry(cls, url: str | None) -> str | None:
        if url and re.search("[@?]", url):  # settings are shown, and Prefect stores them
            raise ValueError("keep secrets out of the URL; give ATTRWALK_REGISTRY_USERNAME and _PASSWORD, or _TOKEN")
        if url is not None and not re.fullmatch(r"https?://([\w.-]+|\[[\w:]+\])(:\d{1,5})?(/\S*)?", url):
            raise ValueError("write one URL, such as https://registry.example.com:8081")
        return url

    @field_validator("kinds")
    @classmethod
    def _check_kinds(cls, kinds: str | None) -> str | None:
        names = [name.strip() for name in (kinds or "").split(",")]
        if kinds is not None and (len(names) != 2 or len(set(names) - {""}) != 2):
            raise ValueError("name the kind of the sources and that of the destinations, as in user,item")
        return kinds and ",".join(names)

    @field_validator("date_format")
    @classmethod
    def _check_date_format(cls, form: str | None) -> str | None:
        if form not in (None, "serial"):
            codes = re.findall("%(.?)", form or "")
            if (
                not codes
                or not set(codes) <= set("aAbBdfHIjmMpSyYzZ%")
                or len(set(codes)) < len(codes)
                or {"z", "Z"} <= set(codes)
            ):
                raise ValueError(
                    "write strptime's codes, each once, as in '%d/%m/%Y %H:%M', or serial for a spreadsheet's days"
                )
        return form

    @field_validator("attributes", "kinds", mode="before")
    @classmethod
    def _join_names(cls, names: Any) -> Any:
        return ",".join(map(str, names)) if isinstance(names, list | tuple) else names

    @field_validator("window", "retention")
    @classmethod
    def _check_window(cls, window: str | None) -> str | None:
        if window is not None:
            parse_window(window)
        return window

    @field_validator("time_unit", mode="before")
    @classmethod
    def _accept_micro_sign(cls, unit: Any) -> Any:
        return "us" if unit in ("\N{MICRO SIGN}s", "\N{GREEK SMALL LETTER MU}s") else unit

    @field_validator("delimiter", "decimal", mode="before")
    @classmethod
    def _accept_names_of_marks(cls, mark: Any) -> Any:
        return _MARKS.get(str(mark), mark)

    @field_validator("encoding")
    @classmethod
    def _check_encoding(cls, encoding: str) -> str:
        try:
            "".encode(encoding)
        except LookupError:
            raise ValueError(f"{encoding!r} is not known; try utf-8, cp1252 or utf-16") from None
        return encoding

    @field_validator("columns", mode="before")
    @classmethod
    def _split_columns(cls, columns: Any) -> Any:
        return [name.strip() for name in columns.split(",")] if isinstance(columns, str) else columns

    @field_validator("columns")
    @classmethod
    def _check_columns(cls, columns: tuple[str, ...] | None) -> tuple[str, ...] | None:
        if columns is not None:
            named = [name for name in columns if name not in ("", "_", "-", "skip")]
            _check_field_names(named, "; write _ for a column to skip")
            if len(set(named)) < len(named) or not {"src", "dst"} <= set(named):
                raise ValueError("name src and dst, and no field twice, as in ts,src,dst")
        return columns

    @field_validator("fields", "ops", mode="before")
    @classmethod
    def _split_pairs(cls, pairs: Any, about: ValidationInfo) -> Any:
        if not isinstance(pairs, str):
            return pairs
        entries = [entry.partition("=") for entry in pairs.split(",")]
        if not all(value for _, _, value in entries):
            example = "c=add,d=delete" if about.field_name == "ops" else "src=payer.id,dst=payee.id"
            raise ValueError(f"write pairs such as {example}")
        return {name.strip(): value.strip() for name, _, value in entries}

    @field_validator("ops")
    @classmethod
    def _ignore_case(cls, ops: dict[str, str]) -> dict[str, str]:
        return {name.lower(): meaning for name, meaning in ops.items()}

    @field_validator("fields")
    @classmethod
    def _check_fields(cls, fields: dict[str, str]) -> dict[str, str]:
        _check_field_names([name for name in fields if name not in NODE_FIELDS], f", {', '.join(NODE_FIELDS)}")
        return fields


def _check_field_names(names: list[str], advice: str) -> None:
    for name in names:
        if name not in EVENT_FIELDS:
            raise ValueError(
                f"{name!r}{suggestion(name, EVENT_FIELDS)} is not one of {', '.join(EVENT_FIELDS)}{advice}"
            )


def parse_window(window: str) -> tuple[Fraction, bool]:
    """Return a window's length, and whether it is in seconds rather than in the events' own unit."""
    match = re.fullmatch(r"\s*(\d+(?:\.\d+)?)\s*([a-z]*)\s*", window)
    if not match or match[2] not in ("", *SECONDS_IN) or Fraction(match[1]) == 0:
        raise ValueError(f"{window!r} is not a length of time such as 90s, 15m, 12h, 30d, 2w or a plain number")
    return Fraction(match[1]) * SECONDS_IN.get(match[2], 1), bool(match[2])


class StaticSettings(Settings):
    """Settings for a static graph, where every choice of φ and walk is allowed."""

    IS_STATIC = True


def settings_for_store(
    given: Mapping[str, Any], remembered: Mapping[str, Any], kind: type[Settings] = Settings
) -> Settings:
    """Merge the `given` settings with those a store has `remembered`, which may be repeated but not changed."""
    remembered = {"kinds": None, **remembered} if remembered else {}  # a store that has no such setting named none
    given = {name: value for name, value in given.items() if value is not None}
    try:
        settings = kind(**{**remembered, **({"bipartite": True} if "kinds" in given else {}), **given})
    except ValidationError as error:
        raise _explained(error) from None
    _check_together(settings)
    for name, was in remembered.items():
        now = getattr(settings, name)
        if name == "retention" and was is None:  # it shapes only what is dropped from now on
            continue
        if now != was and not (name in ("window", "retention") and was and parse_window(now) == parse_window(was)):
            was, now = (str(value).lower() if value is None or type(value) is bool else value for value in (was, now))
            raise InputError(f"this store was built with {name} = {was} and cannot change to {now}; {REBUILD_ADVICE}")
    return settings


def _check_together(settings: Settings) -> None:
    """Check settings that depend on each other. Call it after merging in the store's remembered settings."""
    if settings.retention and not settings.window:
        raise InputError("setting retention: it needs a window; without one, everything is kept")
    if settings.kinds and not settings.bipartite:
        raise InputError("setting kinds: it names the two kinds of a bipartite graph, and bipartite is off")
    if (settings.phi == "label") != bool(settings.label):
        raise InputError("phi = label and label = NAME go together: the label names the attribute that is the role")
    if (settings.p, settings.q) != (1, 1) and settings.walk != "node2vec":
        raise InputError(f"p and q belong to the walk node2vec, not to {settings.walk}")
    if not settings.IS_STATIC and settings.phi == "identity":
        raise InputError(
            "a stream's roles must be few, so phi = identity is for `attrwalk embed`, which reads stores too"
        )
    if not settings.IS_STATIC and settings.walk in ("line1", "line2"):
        raise InputError(f"on a stream, the walk is line, of the second order; {settings.walk} is for `attrwalk embed`")


class _Configured(Settings, BaseSettings):
    model_config = SettingsConfigDict(env_prefix=PREFIX, env_ignore_empty=True)

    store: str = "attrwalk-store"


def configured(flags: Mapping[str, Any]) -> tuple[Path, dict[str, Any]]:
    """Return the store's path and the given settings. Flags override `ATTRWALK_*`, which overrides `attrwalk.toml`."""
    _refuse_misspelt_variables()
    try:
        given = tomllib.loads(SETTINGS_FILE.read_text("utf-8-sig")) if SETTINGS_FILE.exists() else {}
        given |= _Configured().model_dump(exclude_unset=True)
        given |= {name: value for name, value in flags.items() if value is not None}
        settings = _Configured(**given)
    except ValidationError as error:
        raise _explained(error) from None
    except (tomllib.TOMLDecodeError, UnicodeDecodeError, SettingsError) as error:
        raise InputError(f"{SETTINGS_FILE} cannot be read: {error}") from None
    return Path(settings.store), settings.model_dump(exclude_unset=True, exclude={"store"})


def _refuse_misspelt_variables() -> None:
    """Reject `ATTRWALK_*` variables that look like a misspelt setting.

    Other unknown names are allowed, because Kubernetes, for example, names variables after a service.
    """
    known = [name.upper() for name in (*_Configured.model_fields, "token")]
    for name in (variable.upper().removeprefix(PREFIX) for variable in os.environ if variable.startswith(PREFIX)):
        if name not in known and (nearest := suggestion(name, known, likeness=0.8)):
            raise InputError(f"the variable {PREFIX}{name} names no setting{nearest}")


def _explained(error: ValidationError) -> InputError:
    first = error.errors()[0]
    name = ".".join(map(str, first["loc"])) if first["loc"][0] == "topics" else str(first["loc"][0])
    if first["type"] == "extra_forbidden":
        return InputError(f"there is no setting {name!r}{suggestion(name, _Configured.model_fields)}")
    return InputError(f"setting {name}: {first['msg'].removeprefix('Value error, ')}")
