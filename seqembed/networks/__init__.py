"""The networks and their training loop. Nothing here knows of columns or vocabularies.

A network is a dict of named arrays and functions over it that take an `Engine`, so the same lines run in NumPy
for inference and in Keras for training. Only `training`, `stepping`, `supervision`, `lanes`, `stock`, `fused` and
`export` import Keras. A NumPy constant meets a tensor only through `ops`, since on a GPU the operators cannot mix the
two.
"""

import os

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
