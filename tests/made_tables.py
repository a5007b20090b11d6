"""Correct tables of many kinds, and ways to spoil them."""

import numpy as np
import pandas as pd


def two_way(n_rows=400, rng=0, scale=1):
    """Counts by sex and age with all their totals. An error can be located in every column."""
    rng = np.random.default_rng(rng)
    boys, girls, men, women = rng.integers(20 * scale, 900 * scale, size=(4, n_rows))
    parts = {"boys": boys, "girls": girls, "men": men, "women": women}
    totals = {"young": boys + girls, "old": men + women, "male": boys + men, "female": girls + women}
    return pd.DataFrame(parts | totals | {"total": boys + girls + men + women})


TWO_WAY_SUMS = [
    "young = boys + girls",
    "old = men + women",
    "male = boys + men",
    "female = girls + women",
    "total = male + female",
]


def race_and_sex(n_rows=1500, rng=0):
    """Small groups are zero in most rows, and "alone or in combination" mostly equals "alone"."""
    rng = np.random.default_rng(rng)
    size = rng.lognormal(6, 1.5, n_rows)
    shares = {"white": 0.8, "black": 0.05, "native": 0.003, "pacific": 0.0003, "mixed": 0.004}
    columns = {"state": np.full(n_rows, 36), "county": 1 + 2 * (np.arange(n_rows) // 19)}
    columns["age_group"] = np.arange(n_rows) % 19
    for sex in ("m", "f"):
        for origin, share in (("nh", 1), ("h", 0.04)):
            counts = {race: rng.poisson(size * share * part) for race, part in shares.items()}
            columns[f"{origin}_{sex}"] = sum(counts.values())
            columns |= {f"{origin}_{race}_{sex}": count for race, count in counts.items()}
            for race, part in (("black", 0.5), ("pacific", 0.05)):
                columns[f"{origin}_{race}_any_{sex}"] = counts[race] + rng.binomial(counts["mixed"], part)
        for race in (*shares, "black_any", "pacific_any"):
            columns[f"{race}_{sex}"] = columns[f"nh_{race}_{sex}"] + columns[f"h_{race}_{sex}"]
        columns[sex] = columns[f"nh_{sex}"] + columns[f"h_{sex}"]
    return pd.DataFrame(columns | {"total": columns["m"] + columns["f"]})


def population_change(n_rows=1000, rng=0):
    """Negative columns, small residuals, rates, and estimates that are mostly carried over."""
    rng = np.random.default_rng(rng)
    size = rng.lognormal(10, 1.4, n_rows).astype(int) + 200
    level = np.where(rng.random(n_rows) < 0.02, 40, 50)
    columns = {"level": level, "state": np.sort(rng.integers(1, 57, n_rows))}
    columns["county"] = np.where(level == 40, 0, rng.integers(1, 400, n_rows))
    columns["fips"] = 1000 * columns["state"] + columns["county"]
    columns["census"] = size + rng.integers(1, 30, n_rows) * (rng.random(n_rows) < 0.2)
    columns["pop2010"], quarters = size, size // 40
    for year in range(2011, 2016):
        births, deaths, abroad = (rng.poisson(size * rate) for rate in (0.012, 0.01, 0.0001))
        home, residual = (
            rng.normal(0, size**0.5).astype(int),
            rng.normal(0, size**0.5 / 150).round().astype(int),
        )
        change = births - deaths + abroad + home + residual
        size = size + change
        quarters = quarters + rng.integers(-20, 20, n_rows) * (rng.random(n_rows) < 0.3 / (year - 2010) ** 2)
        flows = {
            "pop": size,
            "change": change,
            "births": births,
            "deaths": deaths,
            "natural": births - deaths,
        }
        flows |= {"abroad": abroad, "home": home, "net": abroad + home, "residual": residual}
        flows |= {"quarters": quarters, "birth_rate": (1000 * births / size).round(8)}
        columns |= {f"{name}{year}": values for name, values in flows.items()}
    return pd.DataFrame(columns)


def invoices(n_rows=500, rng=0):
    """Money as floats, with a mostly-zero discount, a nearly constant fee, and payments that mostly match."""
    rng = np.random.default_rng(rng)
    goods, labour = rng.integers(100, 10**6, size=(2, n_rows)) / 100
    discount = rng.integers(100, 5000, n_rows) / 100 * (rng.random(n_rows) < 0.03)
    fee = np.where(rng.random(n_rows) < 0.02, 0, 4.5)
    net = goods + labour - discount + fee
    tax = (0.2 * net).round(2)
    paid = np.where(rng.random(n_rows) < 0.04, ((net + tax) / 2).round(2), net + tax)
    codes = {"id": 1000 + np.arange(n_rows), "year": np.where(np.arange(n_rows) < 0.95 * n_rows, 2024, 2025)}
    money = {"goods": goods, "labour": labour, "discount": discount, "fee": fee, "net": net, "tax": tax}
    return pd.DataFrame(codes | money | {"gross": net + tax, "paid": paid})


def codes(n_rows=600, rng=0):
    """No sums at all, but much that looks like one in most rows."""
    rng = np.random.default_rng(rng)
    row, group = np.arange(n_rows), rng.integers(5, size=n_rows)
    year, kind = 1900 + row // 4, rng.choice(4, size=n_rows, p=[0.5, 0.3, 0.17, 0.03])
    price = rng.integers(100, 999, n_rows)
    columns = {"row": row, "id": row + 1 + (row > 0.9 * n_rows), "key": row + 5000, "quarter": row % 4 + 1}
    columns |= {"year": year, "filed": year + (rng.random(n_rows) < 0.03), "due": year + 1}
    columns |= {f"trait{k}": rng.integers(9, size=5)[group] for k in range(6)}
    columns |= {f"is{k}": (kind == k).astype(int) for k in range(3)}
    columns |= {f"price{k}": price + 10 * (rng.random(n_rows) < 0.01) for k in range(3)}
    return pd.DataFrame(columns | {f"rare{k}": rng.poisson(0.01, n_rows) for k in range(4)})


def rare_parts(n_rows=800, rng=0):
    """A two-way table whose total has parts that are zero in all but a few rows."""
    table, rng = two_way(n_rows, rng), np.random.default_rng(rng)
    for sex, n_unusual in (("male", 1), ("female", 12)):
        unknown = np.zeros(n_rows, int)
        unknown[rng.choice(n_rows, min(n_unusual, n_rows // 5), replace=False)] = rng.integers(1, 9)
        table[f"{sex}_unknown"] = unknown
        table[[sex, "total"]] += unknown[:, None]
    return table


def rounded(n_rows=300, rng=0):
    """Every cell of a two-way table is rounded to thousands on its own."""
    return (two_way(n_rows, rng, scale=1000) / 1000).round().astype(int)


def budget_and_actual(n_rows=400, rng=0):
    """Three versions of the same accounts, which differ in a few rows and always add up."""
    rng = np.random.default_rng(rng)
    pay, rent = rng.integers(1000, 9000, size=(2, n_rows))
    columns = {}
    for version in ("plan", "forecast", "actual"):
        own = pay + rng.integers(1, 500, n_rows) * (rng.random(n_rows) < 0.02)
        columns |= {f"{version}_pay": own, f"{version}_rent": rent, f"{version}_total": own + rent}
    return pd.DataFrame(columns)


KINDS = [two_way, race_and_sex, population_change, invoices, codes, rare_parts, rounded, budget_and_actual]


def spoiled(table, columns=None, *, share=0.05, n_cells=1, rng=0):
    """Return a copy with wrong cells in a share of its rows: small slips, and changed digits."""
    rng, wrong = np.random.default_rng(rng), table.copy()
    columns = list(table.select_dtypes("number").columns if columns is None else columns)
    for row in rng.choice(len(table), max(1, round(share * len(table))), replace=False):
        for column in rng.choice(columns, n_cells, replace=False):
            wrong.loc[row, column] += int(rng.integers(1, 10) * rng.choice([-1, 1, 10, 100, 1000]))
    return wrong


def blanked(table, share, rng=0):
    """Return a copy with a share of its cells blank."""
    return table.mask(np.random.default_rng(rng).random(table.shape) < share)


def differs(left, right):
    """Mark the cells that differ by more than the noise of floats."""
    return pd.DataFrame(~np.isclose(left, right, rtol=1e-13, atol=1e-9, equal_nan=True), columns=left.columns)


def votes(n_rows=60, rng=0, scale=1):
    """Three parts and their total: one sum, which alone locates nothing."""
    parts = np.random.default_rng(rng).integers(1000 * scale, 4000 * scale, (n_rows, 3))
    table = pd.DataFrame(parts, columns=list("abc")).assign(total=parts.sum(axis=1))
    return pd.concat([pd.Series([f"p{row}" for row in range(n_rows)], name="place"), table], axis=1)


def with_total_row(table, label="Total"):
    """Return a table with the sums of its columns in a last row, labelled in the first column."""
    totals = {table.columns[0]: label, **table.select_dtypes("number").sum()}
    return pd.concat([table, pd.DataFrame([totals])], ignore_index=True)


def long_votes(mark="Total", n_counties=12):
    """One number column. Each county has four candidates, and then their total."""
    counts = np.random.default_rng(0).integers(500, 3000, (n_counties, 4))
    keys = {
        "county": np.repeat([f"c{k}" for k in range(n_counties)], 5),
        "candidate": [*"wxyz", mark] * n_counties,
    }
    return pd.DataFrame(keys).assign(votes=np.column_stack([counts, counts.sum(axis=1)]).ravel())


def invoice_lines(n_rows=40):
    """A product, a tax that is rounded to cents, and a sum."""
    rng = np.random.default_rng(0)
    qty, price = rng.integers(1, 10, n_rows), rng.integers(1000, 9999, n_rows) / 100
    net = (qty * price).round(2)
    tax = (0.19 * net).round(2)
    return pd.DataFrame({"qty": qty, "price": price, "net": net, "tax": tax, "total": (net + tax).round(2)})


def league(n_rows=100, rng=0):
    """Points stand in one sum only, so a deduction looks just like an error there."""
    rng = np.random.default_rng(rng)
    played, won, drawn = (
        np.resize([38, 42, 46], n_rows),
        rng.integers(4, 24, n_rows),
        rng.integers(4, 14, n_rows),
    )
    columns = {"played": played, "won": won, "drawn": drawn, "lost": played - won - drawn}
    return pd.DataFrame(columns | {"points": 3 * won + drawn})
