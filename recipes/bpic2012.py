"""Will a loan application be activated? Predicted from its first 20 events, and tested on the latest quarter.

Data: BPI_Challenge_2012.xes.gz by van Dongen, 4TU.ResearchData, https://data.4tu.nl (search for "BPI Challenge 2012").
"""

import rustxes
from common import classify, find, parser

import seqembed as se

PREFIX = 20
OUTCOMES = ["A_ACTIVATED", "A_APPROVED", "A_REGISTERED", "O_ACCEPTED", "A_DECLINED", "O_DECLINED", "A_CANCELLED"]


def main() -> None:
    args = parser(__doc__).parse_args()
    log = rustxes.import_xes(str(find(args.data, "*.xes.gz", "*.xes")))[0].to_pandas()
    log = log.rename(columns={"case:concept:name": "id", "time:timestamp": "time", "case:AMOUNT_REQ": "amount"})
    log = log.sort_values("time", kind="stable")
    log["item"] = log["concept:name"] + " " + log["lifecycle:transition"]
    log["position"] = log.groupby("id").cumcount()

    decided = log[log["concept:name"].isin(OUTCOMES)].groupby("id")["position"].min()
    events = log[log["id"].isin(decided.index[decided >= PREFIX]) & (log["position"] < PREFIX)]
    cases = events.groupby("id").agg(amount=("amount", "first"), started=("time", "min"))
    cases["activated"] = cases.index.isin(log.loc[log["concept:name"] == "A_ACTIVATED", "id"])
    cases["late"] = cases["started"] > cases["started"].quantile(0.75)

    corpus = se.Corpus.from_events(events, attributes=cases[["amount"]])
    classify(
        corpus, corpus.align(cases, "activated"), corpus.align(cases, "late"), args.seed, args.out / "bpic2012.png"
    )


if __name__ == "__main__":
    main()
