"""Who is behind a SandboxTemplate, and the spec that follows. `fixtures/README.md` describes the recording."""

import copy

import pytest

from podmend.kinds.registry import KINDS
from podmend.kinds.sandbox import claims
from podmend.local import samples, sandbox_claims
from podmend.local.sandbox_operator import controlled_by
from podmend.model.objects import with_annotations
from podmend.model.questions import AskObject
from podmend.model.stored import Agreed
from podmend.podspec.canonical import Reader
from tests.simulation.fields import merged
from tests.support.observations import observe, stored
from tests.support.tools import packed

CONTAINER = "spec.podTemplate.spec.containers[agent]"


class Claimed:
    def __init__(self, template=None, pod=None, **claim):
        self.template = stored(samples.sandbox_template("t0"))
        self.template["spec"] = copy.deepcopy(template or self.template["spec"])
        self.claim = stored(samples.sandbox_claim("box", "pool"))
        self.claim["spec"] |= claim
        self.pool = stored(samples.warm_pool("pool", 0))
        self.pool["spec"]["sandboxTemplateRef"]["name"] = "t0"
        box = sandbox_claims.sandbox_from(self.template)
        box["metadata"] |= {"name": "box", "uid": "uid-sandbox", "ownerReferences": controlled_by(self.claim)}
        self.box = stored(box)
        self.box["spec"]["podTemplate"]["spec"] = pod or self.pod

    @property
    def pod(self):
        return self.box["spec"]["podTemplate"]["spec"]

    def look(self):
        found = {(claims.CLAIM, "box"): self.claim, (claims.POOL, "pool"): self.pool}
        found[claims.TEMPLATE, (self.pool or {"spec": _NAMING})["spec"]["sandboxTemplateRef"]["name"]] = self.template
        evidence = {AskObject(*key): copy.deepcopy(each) for key, each in found.items()}
        return KINDS["sandbox"].following(observe(self.box, evidence=evidence))

    def follow(self):
        found = self.look()
        if found.spec:
            self.box = merged(self.box, found.patch(KINDS["sandbox"].type, self.box).body)
        elif found.agreed:
            self.box = with_annotations(self.box, {Agreed.key: found.agreed.dump()})
        return found

    def edit_template(self, edit):
        edit(self.template["spec"]["podTemplate"]["spec"])
        self.template["metadata"]["generation"] += 1


_NAMING = {"sandboxTemplateRef": {"name": "t0"}}


def canonical(pod_spec):
    return Reader(keep_unknown=True).pod({"spec": pod_spec})


@pytest.mark.parametrize("kind", ["warm", "cold"])
@pytest.mark.parametrize("run", range(4))
def test_after_each_edit_it_has_what_the_real_controller_gave_a_new_claim(run, kind):
    recorded = packed("template-edits")[run]
    expected = recorded["claims"][kind]["pod"]
    case = Claimed(recorded["template"], expected, env=recorded["claims"][kind]["env"])
    assert case.follow().spec is None
    for edit in recorded["edits"]:
        case.template["spec"] = merged(case.template["spec"], edit["template"])
        case.template["metadata"]["name"] = edit.get("name", case.template["metadata"]["name"])
        case.pool["spec"]["sandboxTemplateRef"]["name"] = case.template["metadata"]["name"]
        found, before = case.follow(), expected
        if edit["pods"][kind] is None:
            assert "would now refuse" in found.unexplained
            continue
        expected = merged(expected, edit["pods"][kind])
        assert canonical(case.pod) == canonical(expected)
        assert (found.spec is not None) == (canonical(before) != canonical(expected))
        assert not (found.clashes or found.doubt or found.unexplained)


def main(**fields):
    return lambda pod: pod["containers"][0].update(fields)


def variables(*names):
    return main(env=[{"name": each, "value": "1"} for each in names])


def no_proxy(pod):
    del pod["containers"][1]


def proxy(**fields):
    return lambda pod: pod["containers"][1].update(fields)


def seen():
    case = Claimed()
    for pod in (case.template["spec"]["podTemplate"]["spec"], case.pod):
        main(resources={"limits": {"cpu": "1", "memory": "1Gi"}}, workingDir="/")(pod)
        variables("A", "B")(pod)
        pod["containers"].append({"name": "proxy", "image": "proxy:1"})
    case.follow()
    return case


def limits(cpu, memory):
    return main(resources={"limits": {"cpu": cpu, "memory": memory}})


KEPT = {
    "a limit": (limits("1", "4Gi"), limits("2", "1Gi"), limits("2", "4Gi")),
    "a new variable": (variables("A", "MINE", "B"), variables("A", "B", "C"), variables("A", "MINE", "B", "C")),
    "a removed variable": (variables("B"), variables("A", "B", "C"), variables("B", "C")),
    "a removed container": (no_proxy, main(image="new"), main(image="new")),
    "a newer controller's field": (main(newer=True), main(image="new"), main(image="new")),
    "the same edit on both": (main(image="new"), main(image="new", workingDir="/a"), main(workingDir="/a")),
}


@pytest.mark.parametrize("name", KEPT)
def test_what_someone_else_has_changed_stays_and_the_rest_follows(name):
    by_hand, in_template, then = KEPT[name]
    case = seen()
    by_hand(case.pod)
    assert case.follow().spec is None
    expected = copy.deepcopy(case.pod)
    then(expected)
    case.edit_template(in_template)
    assert case.follow().clashes == ()
    assert case.pod == expected
    assert case.follow().spec is None


@pytest.mark.parametrize(
    ("by_hand", "in_template", "field"),
    [
        (main(image="mine"), main(image="new"), f"{CONTAINER}.image"),
        (main(workingDir=None), main(workingDir="/a"), f"{CONTAINER}.workingDir"),
        (proxy(args=["mine"]), no_proxy, "spec.podTemplate.spec.containers[proxy].args"),
        (no_proxy, proxy(args=["new"]), "spec.podTemplate.spec.containers[proxy].args"),
    ],
)
def test_a_field_that_both_have_changed_is_named(by_hand, in_template, field):
    case = seen()
    by_hand(case.pod)
    case.edit_template(in_template)
    assert case.look().clashes == (field,)


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        (lambda case: case.claim["spec"].update(env=[{"name": "A", "value": "1"}]), "were edited"),
        (lambda case: setattr(case, "template", None), "SandboxTemplate t0 doesn't exist"),
        (lambda case: setattr(case, "pool", None), "SandboxWarmPool pool doesn't exist"),
        (lambda case: case.edit_template(main(args="secret")), f"{CONTAINER}.args has the wrong type"),
        (lambda case: case.edit_template(dict.clear), "lacks a container"),
        (lambda case: case.claim["spec"].update(volumeClaimTemplates=[{"metadata": {"name": "a"}}]), "forbids"),
    ],
)
def test_what_podmend_cannot_explain_gives_no_spec(edit, words):
    case = seen()
    case.edit_template(main(image="new"))
    edit(case)
    found = case.look()
    assert words in found.unexplained
    assert found.spec is None


def unseen_with_a_limit_set_by_hand():
    case = Claimed()
    main(resources={"limits": {"memory": "4Gi"}})(case.pod)
    limit = {'k:{"name":"agent"}': {"f:resources": {"f:limits": {".": {}, "f:memory": {}}}}}
    case.box["metadata"]["generation"] = 2
    case.box["metadata"]["managedFields"] = [
        {"manager": "any-name", "fieldsV1": {"f:metadata": {"f:ownerReferences": {}}, "f:spec": {}}},
        {"manager": "kubectl", "fieldsV1": {"f:spec": {"f:podTemplate": {"f:spec": {"f:containers": limit}}}}},
    ]
    return case


def test_with_no_digests_the_managers_tell_what_was_set_by_hand():
    case = unseen_with_a_limit_set_by_hand()
    case.edit_template(main(image="new"))
    assert case.follow().doubt == ""
    assert case.pod["containers"][0]["image"] == "new"
    assert case.pod["containers"][0]["resources"] == {"limits": {"memory": "4Gi"}}


def test_with_no_digests_what_a_newer_controller_may_have_added_is_left_alone():
    case = Claimed()
    case.pod["hostUsers"] = False
    assert case.look().spec is None
    case.edit_template(main(image="new"))
    assert "the controller may have added" in case.look().doubt


def test_an_image_that_was_set_by_hand_is_named():
    case = seen()
    main(image="mine")(case.pod)
    assert case.look().note == f"it keeps its own {CONTAINER}.image, which isn't its template's"


def test_volume_claim_templates_stay_and_the_rest_follows():
    case = seen()
    before = copy.deepcopy(case.box["spec"]["volumeClaimTemplates"])
    case.template["spec"]["volumeClaimTemplates"][0]["spec"]["resources"]["requests"]["storage"] = "2Gi"
    case.edit_template(main(image="new"))
    assert "can't change" in case.follow().note
    assert case.box["spec"]["volumeClaimTemplates"] == before
    assert case.pod["containers"][0]["image"] == "new"
