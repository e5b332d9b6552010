"""Sends a round's requests together, and hands over each reply as soon as it comes."""

from collections.abc import Callable, Iterator
from itertools import islice
from queue import SimpleQueue
from threading import Thread

from agent.log.dialogue import Reply, Request

CONCURRENT_REQUESTS = 8


def send_all(send: Callable[[Request], Reply], requests: dict[int, Request]) -> Iterator[tuple[int, Reply]]:
    """After a failure nothing more is sent, but replies on their way are paid for, so they come first."""
    arrivals: SimpleQueue[tuple[int, Reply | BaseException]] = SimpleQueue()
    unsent, failure = iter(requests), None

    def work(position: int) -> None:
        try:
            arrivals.put((position, send(requests[position])))
        except BaseException as error:
            arrivals.put((position, error))

    def start(count: int) -> int:
        positions = list(islice(unsent, count))
        for position in positions:
            Thread(target=work, args=[position], daemon=True).start()  # Ctrl-C need not wait for a daemon.
        return len(positions)

    in_flight = start(CONCURRENT_REQUESTS)
    while in_flight:
        position, result = arrivals.get()
        if isinstance(result, BaseException):
            failure = failure or result
        else:
            yield position, result
        in_flight += start(0 if failure else 1) - 1
    if failure:
        raise failure
