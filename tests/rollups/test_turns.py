import threading
from contextlib import suppress

from ciboard.rollups.blocks.turns import taking_turns, wait_for_turn


def test_a_fifth_reader_waits_until_one_ends_even_in_an_error():
    began, may_end = threading.Semaphore(0), threading.Semaphore(0)

    def request():
        with suppress(ValueError), taking_turns():
            wait_for_turn(), wait_for_turn()
            began.release()
            may_end.acquire(timeout=60)
            raise ValueError

    threads = [threading.Thread(target=request) for _ in range(5)]
    for thread in threads:
        thread.start()
    assert all(began.acquire(timeout=60) for _ in range(4))
    assert not began.acquire(timeout=0.1)
    wait_for_turn()  # Outside a request, nothing waits.

    may_end.release()
    assert began.acquire(timeout=60)
    may_end.release(4)
    for thread in threads:
        thread.join()
