"""Sends one text to webhooks with Apprise, COUNT times in turn and COUNT times from threads.

Arguments: COUNT TEXT HOST:PORT...
Prints the median milliseconds of a message, and the better of the two rates.
"""

import json
import statistics
import sys
import time
from concurrent.futures import ThreadPoolExecutor

from apprise import Apprise

count, text, addresses = int(sys.argv[1]), sys.argv[2], sys.argv[3:]
sender = Apprise()
for address in addresses:
    sender.add(f"json://{address}/")


def seconds_to_send(_: int) -> float:
    started = time.perf_counter()
    if not sender.notify(body=text):
        sys.exit("a webhook was not reached")
    return time.perf_counter() - started


in_turn = [seconds_to_send(index) for index in range(count)]
started = time.perf_counter()
with ThreadPoolExecutor(4) as pool:
    list(pool.map(seconds_to_send, range(count)))
fastest = min(sum(in_turn), time.perf_counter() - started)
print(json.dumps([statistics.median(in_turn) * 1000, count / fastest]))
