"""Will a customer order again within 91 days? Trained at earlier dates and tested at the last one.

Data: "Online Retail" by Chen, Sain and Guo (2012), https://archive.ics.uci.edu/dataset/352/online+retail, CC BY 4.0;
as the publisher's xlsx file or as Parquet.
"""

import pandas as pd
from common import classify, find, parser

import seqembed as se

HORIZON = pd.Timedelta(days=91)


def main() -> None:
    args = parser(__doc__).parse_args()
    path = find(args.data, "*.parquet", "*.xlsx")
    lines = pd.read_parquet(path) if path.suffix == ".parquet" else pd.read_excel(path, engine="calamine")
    lines = lines[lines["CustomerID"].notna() & (lines["Quantity"] > 0)]  # no guests and no returns
    countries = lines.groupby("CustomerID")["Country"].first()
    last = lines["InvoiceDate"].max().normalize() - HORIZON

    # One row per customer and date. Each training row's 91 days end by the test date.
    tables = []
    for date in (last - 2 * HORIZON, last - HORIZON, last):
        since = date - lines[lines["InvoiceDate"] < date].groupby("CustomerID")["InvoiceDate"].max()
        buyers = lines.loc[lines["InvoiceDate"].between(date, date + HORIZON, "left"), "CustomerID"]
        tables.append(pd.DataFrame({"date": date, "days_since_last": since.dt.days, "again": since.index.isin(buyers)}))
    rows = pd.concat(tables).join(countries).reset_index()

    corpus = se.Corpus.from_events(lines, "CustomerID", "StockCode", "InvoiceDate", ["Quantity", "UnitPrice"])
    past = se.Corpus(corpus.before(rows, "date"), rows[["days_since_last", "Country"]])
    classify(
        past, past.align(rows, "again"), (rows["date"] == last).to_numpy(), args.seed, args.out / "online_retail.png"
    )


if __name__ == "__main__":
    main()
