from morf_dist.enrolment.backlog import Backlog
from morf_dist.inputs.sources import Entry


def test_photos_are_grouped_by_person_in_order_of_first_appearance():
    with Backlog() as backlog:
        for path, name, new in ["1b0", "2a1", "3c0", "4b1", "5a1"]:
            backlog.add(name, Entry(path), new=new == "1")
        found = [(r.name, [e.path for e in r.entries], r.work) for r in backlog.requests()]
    assert found == [("b", ["1", "4"], 1), ("a", ["2", "5"], 2)]


def database_steps(people):
    steps = []
    with Backlog() as backlog:
        for person in range(people):
            backlog.add(str(person), Entry("photo"), new=True)
        backlog._table.set_progress_handler(lambda: steps.append(None), 100)
        assert len(list(backlog.requests())) == people
    return len(steps)


def test_grouping_takes_steps_in_proportion_to_the_photos():
    assert database_steps(4000) < 5 * database_steps(1000)
