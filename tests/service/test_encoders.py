from concurrent.futures import ThreadPoolExecutor
from threading import Event

from firstsight import runtime
from firstsight.encoders import Elastic


def test_only_a_call_that_has_been_alone_for_a_while_takes_several_cores(monkeypatch):
    entered, release = Event(), Event()

    def wide(item):
        entered.set()
        release.wait()
        return "wide"

    elastic = Elastic(lambda item: "narrow", wide)

    def overlap():
        entered.clear()
        release.clear()
        with ThreadPoolExecutor(1) as pool:
            first = pool.submit(elastic, None)
            entered.wait()
            second = elastic(None)
            release.set()
            return first.result(), second, elastic(None)

    monkeypatch.setattr(runtime, "CROWDED_SECONDS", 1e-6)
    assert overlap() == ("wide", "narrow", "wide")
    monkeypatch.setattr(runtime, "CROWDED_SECONDS", 3600)
    assert overlap() == ("wide", "narrow", "narrow")
