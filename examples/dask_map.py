"""Runs `map` over partitions on a Dask cluster, with one rate limit shared out among the workers.

Usage: uv run examples/dask_map.py vendor/model
"""

import sys

from distributed import Client

from polywire import get_provider


def answer_partition(prompts, llm, requests_per_minute):
    # The provider arrives pickled, and reads its key from this worker's environment.
    return list(llm.map(prompts, requests_per_minute=requests_per_minute))


def answer_all(client, llm, prompts, requests_per_minute, size=25):
    # A worker thread runs one partition at a time, so each thread gets an equal share.
    share = requests_per_minute / sum(client.nthreads().values())
    partitions = [prompts[start : start + size] for start in range(0, len(prompts), size)]
    futures = client.map(answer_partition, partitions, llm=llm, requests_per_minute=share, pure=False)
    return [result for partition in client.gather(futures) for result in partition]


if __name__ == "__main__":
    questions = [f"What is {n} squared?" for n in range(100)]
    with Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        for result in answer_all(cluster, get_provider(sys.argv[1]), questions, 3000):
            print(result.error or result.text)
