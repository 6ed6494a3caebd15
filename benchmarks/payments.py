"""A synthetic stream of payments: honest shops, payrolls, rents and friends, with planted laundering."""

import numpy as np
import pandas as pd

START, HOUR, DAY = 1_704_067_200, 3_600, 86_400


def honest(rng, people, days):
    """Among the honest, shops sweep their takings, employers are funded and pay out, and friends pay back."""
    shops, employers, rows = people // 25, people // 40, []

    def daytime(count):
        return rng.integers(days, size=count) * DAY + rng.normal(14 * HOUR, 3 * HOUR, count).clip(0, 21 * HOUR)

    def pay(src, dst, ts, amount):
        rows.append(pd.DataFrame({"src": src, "dst": dst, "ts": ts, "weight": amount}))

    person, count = np.array([f"person-{at}" for at in range(people)]), people * days // 3
    popularity = 1 / np.arange(1, 1 + shops) ** 0.8
    usual_shops = rng.choice(shops, (people, 6), p=popularity / popularity.sum())
    buyer = rng.integers(people, size=count)
    shop = np.where(
        rng.random(count) < 0.85, usual_shops[buyer, rng.integers(6, size=count)], rng.integers(shops, size=count)
    )
    pay(
        person[buyer], "shop-" + shop.astype(str), daytime(count), rng.lognormal(rng.normal(3.2, 0.6, shops)[shop], 0.6)
    )
    takings = rows[0].groupby(["dst", rows[0]["ts"] // DAY])["weight"].sum().reset_index()
    supplier = "employer-" + (takings["dst"].str[5:].astype(int) % employers).astype(str)
    pay(
        takings["dst"],
        supplier,
        takings["ts"] * DAY + 22 * HOUR,
        takings["weight"] * rng.uniform(0.85, 1, len(takings)),
    )

    employer, salary = rng.integers(employers, size=people), rng.lognormal(7.8, 0.35, people)
    rent, landlord = salary * rng.uniform(0.25, 0.6, people), rng.integers(people // 20, size=people)
    payday = rng.integers(30, size=employers) * DAY + 6 * HOUR
    for month in range(0, days * DAY, 30 * DAY):
        pay(
            "bank",
            [f"employer-{at}" for at in range(employers)],
            month + payday - HOUR,
            np.bincount(employer, salary, employers),
        )
        pay("employer-" + employer.astype(str), person, month + payday[employer] + rng.uniform(0, 600, people), salary)
        pay(
            person,
            "landlord-" + landlord.astype(str),
            month + payday[employer] + rng.uniform(HOUR, 3 * DAY, people),
            rent,
        )

    payer, count = rng.integers(people, size=count // 8), count // 8
    friend, ts, amount = (
        (payer + rng.choice([-3, -2, -1, 1, 2, 3], count)) % people,
        daytime(count),
        rng.lognormal(3.5, 1, count),
    )
    pay(person[payer], person[friend], ts, amount)
    back = slice(count // 4)
    pay(person[friend[back]], person[payer[back]], ts[back] + rng.exponential(DAY, count // 4), amount[back])
    return pd.concat(rows).query(f"ts < {days * DAY} and weight > 0")


def planted(rng, people, days, count, typical_amount):
    """Return `count` cycles of three to six accounts and twice as many pass-through accounts. Half are new accounts."""
    rows, guilty = [], {}
    existing = iter(rng.permutation(people))

    def account(pattern):
        name = f"person-{next(existing)}" if rng.random() < 0.5 else f"account-{len(guilty)}"
        guilty[name] = pattern
        return name

    def anyone():
        return f"person-{rng.integers(people)}"

    for _ in range(count):
        ring, ts = [account("cycle") for _ in range(rng.integers(3, 7))], rng.uniform(0, days - 6) * DAY
        amount = typical_amount * rng.lognormal(0, 0.7)
        for src, dst in zip(ring, [*ring[1:], ring[0]], strict=True):
            rows.append((src, dst, ts := ts + rng.uniform(0.2, 24) * HOUR, amount := amount * rng.uniform(0.93, 1)))
    for _ in range(2 * count):
        mule, payers = account("pass-through"), rng.choice([1, 1, 4])
        for ts in rng.uniform(0, days - 1, rng.integers(1, 5)) * DAY:
            amounts = typical_amount * rng.lognormal(0, 0.7, payers)
            rows += [(anyone(), mule, ts + rng.uniform(0, 2) * HOUR, amount) for amount in amounts]
            rows.append((mule, anyone(), ts + rng.uniform(2, 12) * HOUR, amounts.sum() * rng.uniform(0.9, 1)))
    return pd.DataFrame(rows, columns=["src", "dst", "ts", "weight"]), pd.Series(guilty)


def payments(seed, people=2_000, days=60, count=15, typical_amount=2_000):
    """Return the events in order of time, and the pattern of each guilty account."""
    rng = np.random.default_rng(seed)
    usual, (laundering, guilty) = honest(rng, people, days), planted(rng, people, days, count, typical_amount)
    events = pd.concat([usual, laundering] if count else [usual]).sort_values("ts", kind="stable", ignore_index=True)
    return events.assign(ts=START + events["ts"].astype(int), weight=events["weight"].astype(float).round(2)), guilty
