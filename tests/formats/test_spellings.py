"""Dates and numbers as people write them, beside what strftime and format wrote them from."""

from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from attrwalk_stream.formats.raw import raw_table
from attrwalk_stream.formats.spelling import plainly_spelled
from attrwalk_stream.ingest.records import checked
from attrwalk_stream.settings import Settings

MOMENTS = [datetime(2025, 12, 30, tzinfo=UTC) + timedelta(hours=37 * step, minutes=7 * step) for step in range(200)]
AMOUNTS = [0.5, -3.25, 12.0, 1_234.0, 1_234_567.75]


def read(field, texts, is_stream=False, **settings):
    raw = raw_table(len(texts), {"src": ["a"] * len(texts), "dst": ["b"] * len(texts), field: texts})
    return checked(
        plainly_spelled(raw, chosen := Settings(**settings), is_stream=is_stream), chosen, None, is_stream=is_stream
    )[0].to_pandas()


@pytest.mark.parametrize(
    "spelling",
    [
        *("%Y-%m-%d %H:%M:%S UTC", "%Y/%m/%d %H:%M", "%Y-%m-%d %I:%M %p", "%Y-%m-%d %H:%M:%S,000", "%Y.%-m.%-d %-H:%M"),
        *("%d/%m/%Y %H:%M", "%-m/%-d/%Y %-I:%M:%S %p", "%-m/%-d/%y %-H:%M", "%d.%m.%Y, %H:%M", "%d-%m-%Y %H:%M"),
        *("%d-%b-%y %H:%M", "%-d %B %Y %H:%M", "%b %-d, %Y, %-I:%M\N{NARROW NO-BREAK SPACE}%p"),
        *("%a, %-d %b %Y %H:%M:%S %z (%Z)", "%a %b %d %Y %H:%M:%S GMT%z (Coordinated Universal Time)"),
        *("%A, %B %d, %Y at %I:%M%P", "%a, %d %b %Y %H:%M:%S %z", "%d/%b/%Y:%H:%M:%S %z", "%a %b %e %H:%M:%S %Z %Y"),
    ],
)
def test_dates(spelling):
    records = read("ts", [moment.strftime(spelling) for moment in MOMENTS])
    assert records["problem"].isna().all()
    assert (records["ts"] // 10**9).tolist() == [moment.timestamp() for moment in MOMENTS]


@pytest.mark.parametrize(("order", "day"), [("dmy", "2003-02-01"), ("mdy", "2003-01-02"), ("ymd", "2001-02-03")])
def test_the_order_of_a_date_can_be_given(order, day):
    assert read("ts", ["01/02/03 1:00 +01:00"], date_order=order)["ts"][0] == np.datetime64(day, "ns").astype(int)


@pytest.mark.parametrize(
    "marks", [(",", "."), (".", ","), ("", ","), (" ", ","), ("'", "."), ("\N{NO-BREAK SPACE}", ",")]
)
@pytest.mark.parametrize("frame", ["{}", "{} €"])
def test_numbers(marks, frame):
    spelled = str.maketrans(dict(zip(",.", marks, strict=True)))
    texts = [frame.format(f"{amount:,}".removesuffix(".0").translate(spelled)) for amount in AMOUNTS]
    assert read("weight", texts)["weight"].tolist() == AMOUNTS


@pytest.mark.parametrize("spelling", ["%Y%m%d%H%M", "%Y%m%d%H%M%S", "%Y%m%d"])
def test_dates_without_marks_need_their_order(spelling):
    assert read("ts", [MOMENTS[0].strftime(spelling)], date_order="ymd")["ts"][0] == MOMENTS[0].timestamp() * 10**9


def test_the_decimal_mark_can_be_given():
    assert read("weight", ["1,234", "1.234"], decimal=",")["weight"].tolist() == [1.234, 1_234]
    assert read("weight", ["1,234", "1.234"], decimal=".")["weight"].tolist() == [1_234, 1.234]


def test_on_a_stream_no_record_explains_another():
    assert read("weight", ["1,5", "1,234"], is_stream=True)["problem"].notna().tolist() == [False, True]
    assert read("ts", ["13/01/2026", "02/01/2026"], is_stream=True)["problem"].str.contains("--date-order").all()
