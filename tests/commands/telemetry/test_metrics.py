"""`metrics`."""

import json

import pytest
from werkzeug.wrappers import Request, Response

from dectl.simulator.cluster.telemetry import SECOND


@pytest.fixture
def measured(world):
    world.establish()
    samples = [
        (3000, "made", "Counter", 2),
        (2999, "made", "Counter", 6),
        (10, "made", "Counter", 0),
    ]
    samples += [(10, f"queue.{n}", "Gauge", n / 2) for n in range(12)]
    samples += [(10, "dataengine.function.invoke_duration", "Histogram", 41.5)]
    with world.simulator.database.transaction(write=True) as store:
        for age, *sample in samples:
            time = round((world.clock.wall() - age) * SECOND)
            row = (time, "thumbnails", "indexer", "indexer", *sample, "")
            store.connection.execute("INSERT INTO samples VALUES (?, ?, ?, ?, ?, ?, ?, ?)", row)
    return world


def values(world, options=""):
    found = world.dectl(f"metrics thumbnails -o json {options}").json["metrics"]
    return {each["name"]: [point["value"] for point in each["points"]] for each in found}


def test_without_names_it_shows_all_of_every_type(measured):
    assert values(measured) == {
        "dataengine.event.total": [],
        "dataengine.event.reception_latency": [],
        "dataengine.function.invocations": [],
        "dataengine.function.invoke_duration": [41.5],
        "made": [8, 0],
        **{f"queue.{n}": [n / 2] for n in range(12)},
    }


@pytest.mark.parametrize("count", [[], ["metric-rows-with-count"]])
@pytest.mark.parametrize("names", [[], ["metric-columns-renamed"]])
def test_time_and_value_are_found_whatever_the_columns(measured, count, names):
    measured.configure(*count, *names)
    assert values(measured, "made") == {"made": [8, 0]}


def test_a_name_that_the_cluster_refuses_hides_no_other_metric(measured):
    with measured.simulator.database.transaction(write=True) as store:
        store.connection.execute("UPDATE samples SET name = 'files-seen' WHERE name = 'queue.2'")
    everything = values(measured)
    assert everything.pop("files-seen") == [1]
    measured.configure("odd-metric-names-refused")
    assert values(measured) == everything
    for options, code in {"": 0, "files-seen": 1}.items():
        run = measured.dectl(f"metrics thumbnails {options}")
        assert (run.code, 'look up the metric "files-seen"' in run.stderr) == (code, True)


def test_filters(measured):
    assert values(measured, "made made --since 5m") == {"made": [0]}
    assert values(measured, "made --aggregation max --function indexer") == {"made": [6, 0]}
    assert values(measured, "made --function thumbnailer") == {"made": []}


def test_no_data_is_not_zero_on_a_terminal_or_off_it(measured):
    command = "metrics thumbnails made dataengine.event.total"
    drawn, plain = measured.dectl(command, tty=True).stdout, measured.dectl(command).stdout
    assert f"{'·' * 5}█{'·' * 23}▁" in drawn
    made, events = (line.split() for line in plain.splitlines()[1:3])
    assert made == ["made", "sum", "0", "0", "8", "8", *"-" * 5, "8", *"-" * 23, "0"]
    assert events[2:] == [*"----", "no", "data"]


@pytest.mark.parametrize(("columns", "lines_each"), [(80, 2), (120, 1)])
def test_no_row_wraps_on_a_terminal(measured, monkeypatch, columns, lines_each):
    monkeypatch.setenv("COLUMNS", str(columns))
    run = measured.dectl("metrics thumbnails", env={"NO_COLOR": "1"}, tty=True)
    lines = run.stdout.splitlines()
    assert max(map(len, lines)) <= columns
    assert len(lines) == 2 + 17 * lines_each
    assert f"queue.9 avg 4.5 4.5 4.5 - {'·' * 29}█" in " ".join(run.stdout.split())


def test_mistakes(measured):
    for options, said in {
        "maed": 'Did you mean "made"?',
        "total": 'Did you mean "dataengine.event.total"?',
        "--function indxer": 'Did you mean "indexer"?',
        "--aggregation mean": "use one of sum",
        "--since 0": "at least 1s",
    }.items():
        run = measured.dectl(f"metrics thumbnails {options}")
        assert (run.code, said in run.stderr) == (1, True), run.output


@pytest.mark.parametrize(
    "group",
    [
        {"data": None},
        {"data": []},
        {"data": {"timestamp": [], "value": []}},
        {"data": [[1767268800, 1]]},
        {"data": [["2026-01-01T11:30:00Z", "1"]]},
        {"data": [["2026-01-01T11:30:00Z", 1]] * 2},
        {"data": [["1999-01-01T11:30:00Z", 1]]},
        {"data": [["2999-01-01T11:30:00Z", 1]]},
        {"data": [["2026-01-01T11:30:00Z"]]},
    ],
)
def test_data_that_cannot_be_read_is_an_error(measured, group):
    def reshaped(app):
        @Request.application
        def answer(request):
            response = Response.from_app(app, request.environ, buffered=True)
            if request.path.endswith("/metrics"):
                body = response.json
                body["results"][0]["groups"][0] |= group
                response.data = json.dumps(body)
            return response

        return answer

    measured.wrap(reshaped)
    run = measured.dectl("metrics thumbnails made")
    assert (run.code, run.stdout) == (1, "")
    assert "not in the form that dectl assumes" in run.stderr
