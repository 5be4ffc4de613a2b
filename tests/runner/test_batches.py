from types import SimpleNamespace

from openmeta.runner.batches import Batcher


def job(flow="j48", planned=1.0, scope=None):
    cell = SimpleNamespace(flow=SimpleNamespace(setup=SimpleNamespace(flow=flow)), seconds=planned)
    opened = SimpleNamespace(cell=cell, task=SimpleNamespace(splits=[0]))
    return SimpleNamespace(open_cell=opened, positions=(0,), scope=scope)


def sizes(batcher, jobs, task="a"):
    for each in jobs:
        batcher.add(each, SimpleNamespace(task_hash=task))
    return [len(batch.jobs) for batch in batcher.waiting]


def knowing_j48():
    batcher = Batcher()
    batcher.record(job(), 0.125)
    return batcher


def test_jobs_are_packed_by_what_their_flow_took_and_not_by_the_plan():
    assert sizes(Batcher(), [job(planned=0.001)] * 3) == [1, 1, 1]
    assert sizes(knowing_j48(), [job()] * 9) == [4, 4, 1]
    assert sizes(knowing_j48(), [job(planned=2)] * 4) == [2, 2]
    assert sizes(knowing_j48(), [job(), job("mlp"), job(), job()]) == [1, 1, 2]


def test_a_batch_has_one_task_and_no_job_that_shares_work_beside_another():
    batcher = knowing_j48()
    assert sizes(batcher, [job(), job(scope="fold"), job(), job()]) == [1, 1, 2]
    assert sizes(batcher, [job()], task="b") == [1, 1, 2, 1]


def test_a_flow_that_proved_slow_in_a_batch_goes_singly_from_then_on():
    batcher, jobs = knowing_j48(), [job(), job(), job()]
    sizes(batcher, jobs)
    batcher.take_back(batcher.waiting.pop(), done=1)
    assert [id(batch.jobs[0]) for batch in batcher.waiting] == list(map(id, jobs[1:]))
    assert sizes(batcher, [job(), job()]) == [1, 1, 1, 1]
