import threading
import time

from classroom import SAMPLE

from autograder.desk.answers import Answers
from autograder.desk.app import Desk
from autograder.source.course import Course
from autograder.upgrading.opening import open_for_marking


def test_closing_waits_for_the_thread_that_has_the_store_and_keeps_it_out_afterwards(room, monkeypatch):
    room.grade(room.hand_in("ann"))
    inside, events, refresh = threading.Event(), [], Answers.refresh

    def slowly(answers, at_once):
        inside.set()
        time.sleep(0.1)
        refresh(answers, at_once)
        events.append(answers.assignment)

    monkeypatch.setattr(Answers, "refresh", slowly)
    with open_for_marking(Course(room.root)) as store:
        desk = Desk(Course(room.root), store)
        threading.Thread(target=desk.warm_up, daemon=True).start()
        assert inside.wait(30)
        desk.close()
        events.append("closed")
        time.sleep(0.3)
    assert (events[0], events[-1]) == (SAMPLE, "closed")
