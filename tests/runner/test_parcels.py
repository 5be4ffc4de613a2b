import math
from types import SimpleNamespace

from openmeta.runner.parcels import Packer
from openmeta.runner.roster import Member


def job(flow="j48", planned=1.0, scope=None):
    cell = SimpleNamespace(flow=SimpleNamespace(setup=SimpleNamespace(flow=flow)), seconds=planned)
    opened = SimpleNamespace(cell=cell, task=SimpleNamespace(splits=[0]))
    return SimpleNamespace(open_cell=opened, positions=(0,), scope=scope)


def sizes(packer, jobs, task="a"):
    for each in jobs:
        packer.add(each, SimpleNamespace(task_hash=task))
    return [len(parcel.jobs) for parcel in packer.waiting]


def knowing_j48():
    packer = Packer()
    packer.record(job(), 0.125)
    return packer


def test_jobs_are_packed_by_what_their_flow_took_and_not_by_the_plan():
    assert sizes(Packer(), [job(planned=0.001)] * 3) == [1, 1, 1]
    assert sizes(knowing_j48(), [job()] * 9) == [4, 4, 1]
    assert sizes(knowing_j48(), [job(planned=2)] * 4) == [2, 2]
    assert sizes(knowing_j48(), [job(), job("mlp"), job(), job()]) == [1, 1, 2]


def test_a_parcel_has_one_task_and_no_job_that_shares_work_beside_another():
    packer = knowing_j48()
    assert sizes(packer, [job(), job(scope="fold"), job(), job()]) == [1, 1, 2]
    assert sizes(packer, [job()], task="b") == [1, 1, 2, 1]


def test_a_flow_that_proved_slow_in_a_parcel_goes_singly_from_then_on():
    for was_slow, later in ((True, [1, 1]), (False, [2])):
        packer, jobs = knowing_j48(), [job(), job()]
        sizes(packer, jobs)
        packer.take_back(packer.waiting.pop(), was_slow)
        assert [id(parcel.jobs[0]) for parcel in packer.waiting] == list(map(id, jobs))
        assert sizes(packer, [job(), job()]) == [1, 1, *later]


def test_a_parcel_waits_on_a_worker_behind_quick_work_only():
    def has_room(*seconds):
        return Member("a", 1, "machine", 1, set(), slots=1, parcels=dict(enumerate(seconds))).has_room

    assert has_room() and has_room(0.5)
    assert not (has_room(60) or has_room(math.inf) or has_room(0.5, 0.5))
