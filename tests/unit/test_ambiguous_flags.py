"""Keys that hold `=` and values that hold ` --conf `, which a command line doesn't keep apart from other flags."""

import copy

import pytest

from podmend.local import connect_operator, samples
from podmend.model.objects import annotations
from tests.support.observations import planned, settled, started, stored

SMUGGLED = "x --conf spark.hunter2=y"


def after_edit(old, new, *, quoted, stamped, field="sparkConf"):
    """The verdict, and all that is then stored, where the operator quotes its flags or doesn't."""
    connect = stored(samples.spark_connect("etl", 0))
    connect["spec"][field] = old
    pod = started(connect_operator.server_pod(connect))
    arguments = pod["spec"]["containers"][0]["args"]
    if not quoted:
        arguments[0] = arguments[0].replace("""'"'"'""", "\0").replace("'", "").replace("\0", "'")
    if stamped:
        connect, pod = settled(connect, pod)
    connect = copy.deepcopy(connect)
    connect["metadata"]["generation"] += 1
    connect["spec"][field] = new
    options = {"settings": {"mode": "report"}}
    kept = [annotations(each) for each in settled(connect, pod, **options)]
    return planned(connect, pod, **options).result, str(kept)


pytestmark = [
    pytest.mark.parametrize("quoted", [True, False], ids=["quoted", "bare"]),
    pytest.mark.parametrize("stamped", [True, False], ids=["stamped", "unstamped"]),
]
EDITS = {
    "a key with = is removed": ({"spark.a=hunter2": "c"}, {}),
    "a key with two is removed": ({"spark.a=hunter2=b": ""}, {}),
    "it is removed beside its own start": ({"spark.a=hunter2": "c", "spark.a": "x"}, {"spark.a": "x"}),
    "it is added": ({}, {"spark.a=hunter2": "c"}),
    "its value changes": ({"spark.a=hunter2": "c"}, {"spark.a=hunter2": "d"}),
    "it is renamed": ({"spark.a=hunter2": "c"}, {"spark.a=b": "c"}),
    "a value with a flag is removed": ({"spark.a": SMUGGLED}, {}),
    "only the flag is cut from it": ({"spark.a": SMUGGLED}, {"spark.a": "x"}),
    "it is replaced": ({"spark.a": SMUGGLED}, {"spark.a": "z"}),
    "a value with a quoted flag is removed": ({"spark.a": "x --conf 'spark.hunter2=y'"}, {}),
    "a value with a Hadoop flag is removed": ({"spark.a": "x --conf spark.hadoop.hunter2=y"}, {}),
    "an image with a flag is removed": ({"spark.kubernetes.container.image": SMUGGLED}, {}),
}


@pytest.mark.parametrize("field", ["sparkConf", "hadoopConf"])
@pytest.mark.parametrize(("old", "new"), EDITS.values(), ids=EDITS)
def test_the_edit_is_found_and_no_part_of_a_value_is_shown(old, new, field, quoted, stamped):
    result, kept = after_edit(old, new, quoted=quoted, stamped=stamped, field=field)
    assert result.drift.state == "Drifted"
    assert "hunter2" not in str(result)
    assert "hunter2" not in kept


@pytest.mark.parametrize(
    "conf", [{"spark.a=b": "c"}, {"spark.a=b": "c", "spark.a": "b=d"}, {"spark.a": "b=c"}, {"spark.a=b": SMUGGLED}]
)
def test_such_a_flag_that_was_not_edited_is_no_difference(conf, quoted, stamped):
    result, _ = after_edit(conf, conf, quoted=quoted, stamped=stamped)
    assert [field for field in result.drift.fields or () if "Conf" in field] == []


def test_a_removed_key_is_named_where_it_cannot_be_part_of_a_value(quoted, stamped):
    result, _ = after_edit({"spark.a": "1", "spark.b": "2"}, {"spark.a": "1"}, quoted=quoted, stamped=stamped)
    assert result.drift.fields == ("spec.sparkConf[spark.b]" if quoted or stamped else "spec.sparkConf",)
