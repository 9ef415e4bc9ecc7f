"""Classifies batches of random vectors on Dask workers, which need Ingle but no PyTorch."""

import argparse
from collections.abc import Iterable

import numpy as np
from distributed import Client

import ingle

FEATURES = 64
BATCH = 256
# A cluster of this program's own listens on this machine only.
LOOPBACK = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}


def run_batches(client: Client, model: ingle.Model, batches: Iterable[np.ndarray]) -> np.ndarray:
    # Each worker unpickles the model once, and tasks only refer to it.
    everywhere = client.scatter(model, broadcast=True, hash=False)
    futures = [
        client.submit(ingle.Model.__call__, everywhere, batch, pure=False) for batch in batches
    ]
    return np.concatenate(client.gather(futures))


def classify(client: Client, rows: int) -> None:
    # Workers that are started here import this file too.
    import torch

    module = torch.nn.Sequential(
        torch.nn.Linear(FEATURES, 256), torch.nn.GELU(), torch.nn.Linear(256, 10)
    ).eval()
    data = torch.randn(rows, FEATURES)
    # The last batch may be shorter. Workers share their machine, so each gets one thread.
    shapes = ({0: torch.export.Dim("batch", min=1, max=BATCH)},)
    model = ingle.compile(module, (torch.ones(BATCH, FEATURES),), dynamic_shapes=shapes, threads=1)

    scores = run_batches(client, model, (batch.numpy() for batch in data.split(BATCH)))
    with torch.no_grad():
        torch.testing.assert_close(torch.from_numpy(scores), module(data), rtol=1e-4, atol=1e-4)
    print(f"{len(scores)} rows on {len(client.nthreads())} workers match eager PyTorch")
    print("Rows in each class:", *np.bincount(scores.argmax(1), minlength=10))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scheduler", help="its address; the default is a local cluster")
    parser.add_argument("--rows", type=int, default=10_000)
    options = parser.parse_args()
    local = {} if options.scheduler else {"n_workers": 2, "threads_per_worker": 1, **LOOPBACK}
    with Client(options.scheduler, **local) as client:
        classify(client, options.rows)


if __name__ == "__main__":
    main()
