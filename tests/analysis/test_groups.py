from openmeta.experiments.derived import derive
from tests.toy import toy_frame


def test_a_sample_is_in_the_group_of_an_original_that_has_none(lab):
    for seed, name in enumerate(["original", "stranger"]):
        lab.add(toy_frame(seed), "class", name=name, procedure="2")
    derive(lab._store, lab._store.tasks.find("original"), None, 40)
    lab.run(["original", "original/max40", "stranger"], ["zeror", "oner"], jobs=1)
    groups = lab.meta_dataset(["zeror", "oner"]).groups.tolist()
    assert groups[0] == groups[1] != groups[2]
