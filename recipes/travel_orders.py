"""Will a user's next order be premium? The competition of the blog post on word2vec and CNN/RNN for actions.

Data: the CSV files of Huangbaoche (HI GUIDES), "Premium Travel Service Order Prediction", DataCastle 2017: action_,
userProfile_ and orderFuture_train.csv, and the same with _test if you have them. A fifth of the training users is held
out for the table. submission.csv predicts the test users or, without test files, the held-out ones.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from common import classify, find, parser

import seqembed as se


def read(folder: Path, part: str, history: bool) -> tuple[se.Corpus, pd.DataFrame]:
    """A sequence for each row of orderFuture, in its order."""
    users = pd.read_csv(find(folder, f"orderFuture_{part}.csv"))
    profiles = users[["userid"]].merge(pd.read_csv(find(folder, f"userProfile_{part}.csv")), how="left")
    if history:
        orders = pd.read_csv(find(folder, f"orderHistory_{part}.csv")).groupby("userid")["orderType"]
        profiles = profiles.join(orders.agg(past_orders="size", past_premium="sum"), on="userid")
    actions = find(folder, f"action_{part}.csv")
    corpus = se.Corpus.from_events(actions, "userid", "actionType", "actionTime", attributes=profiles)
    return corpus[pd.Index(corpus.ids).get_indexer(users["userid"].astype(str))], users


def main() -> None:
    options = parser(__doc__)
    options.add_argument(
        "--history", action="store_true", help="use order history. It leaks: a past premium order always means label 1"
    )
    args = options.parse_args()
    corpus, users = read(args.data, "train", args.history)
    y, held_out = corpus.align(users, "orderType"), np.random.default_rng(args.seed).random(len(corpus)) < 0.2
    model = classify(corpus, y, held_out, args.seed, args.out / "travel_orders.png")
    if any(args.data.rglob("orderFuture_test.csv")):
        new = read(args.data, "test", args.history)[0]
        model.fit(corpus, y)
    else:
        print("There are no test files, so the submission is for the held-out users.")
        new = corpus[held_out]
    submission = pd.DataFrame({"userid": new.ids, "orderType": model.predict_proba(new)[:, 1]})
    submission.to_csv(args.out / "submission.csv", index=False)
    print(f"Wrote {args.out / 'submission.csv'}")


if __name__ == "__main__":
    main()
