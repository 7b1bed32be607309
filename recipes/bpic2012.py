"""Will a loan application be activated? Predicted from its first 20 events, and tested on the latest quarter.

Data: BPI_Challenge_2012.xes.gz by van Dongen, 4TU.ResearchData, https://data.4tu.nl (search for "BPI Challenge 2012").
"""

import pandas as pd
from common import classify, find, parser

import seqembed as se

PREFIX = 20
OUTCOMES = ["A_ACTIVATED", "A_APPROVED", "A_REGISTERED", "O_ACCEPTED", "A_DECLINED", "O_DECLINED", "A_CANCELLED"]


def first_outcome(case: list[str]) -> int:
    """Its position, or -1 in a case that is still open."""
    return next((at for at, item in enumerate(case) if item.partition("+")[0] in OUTCOMES), -1)


def main() -> None:
    args = parser(__doc__).parse_args()
    path = find(args.data, "*.xes.gz", "*.xes")
    log = se.Corpus.from_events(path, attributes=path)  # an item is an activity and its stage: "A_ACCEPTED+COMPLETE"
    log = log[[first_outcome(case) >= PREFIX for case in log]]
    starts, clock = log.contents.offsets[:-1], log.contents.times.astype("M8[us]")
    cases = pd.DataFrame({"id": log.ids, "amount": log.attributes["AMOUNT_REQ"], "started": clock[starts]})
    cases["activated"] = [any(item.startswith("A_ACTIVATED") for item in case) for case in log]
    cases["late"] = cases["started"] > cases["started"].quantile(0.75)

    times = [clock[start : start + PREFIX] for start in starts]
    corpus = se.Corpus([case[:PREFIX] for case in log], cases[["id", "amount"]], times=times)
    classify(
        corpus, corpus.align(cases, "activated"), corpus.align(cases, "late"), args.seed, args.out / "bpic2012.png"
    )


if __name__ == "__main__":
    main()
