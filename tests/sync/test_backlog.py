from hubsync.leaf.backlog import Backlog
from hubsync.model.delivery import Answer, Verdict, Wanted
from hubsync.runtime.queue import Lane

MEGABYTE = 1 << 20


def test_large_payloads_in_workers_hands_hold_back_the_next_pull():
    backlog = Backlog()
    for number in range(200):
        backlog.ask(("ConfigMap", "a", str(number)), Lane.BULK, False)

    def questions():
        return backlog.questions(lambda _: MEGABYTE, False)

    asked = questions()
    assert len(asked) == 4
    for key in asked:
        backlog.answer(key, Answer(Verdict.PRESENT, None, Wanted("id", "tag", MEGABYTE, False)))
        assert backlog.answer_for(key)
    assert not questions()
    for key in asked[:2]:
        backlog.remove(key)
    assert len(questions()) == 4
