"""The API server's refusals, in words that quote no value."""

import pytest

from podmend.podspec import refusals


def cause(field, reason):
    return {"message": "s3cr3t", "details": {"causes": [{"field": field, "reason": reason, "message": "s3cr3t"}]}}


@pytest.mark.parametrize(
    ("status", "text", "by_the_spec"),
    [
        (
            {"message": 'admission webhook "a.b" denied the request: s3cr3t'},
            "the admission webhook a.b denies it",
            False,
        ),
        ({"message": "ValidatingAdmissionPolicy 'p' denied: s3cr3t"}, "the admission policy p denies it", False),
        (cause("spec.hostname", "FieldValueInvalid"), "spec.hostname is invalid", True),
        (cause("spec.containers[1].image", "FieldValueRequired"), "spec.containers[1].image is required", True),
        (
            {"message": "no PriorityClass with name s3cr3t"},
            "spec.priorityClassName names a class that doesn't exist",
            True,
        ),
        ({"message": "exceeded quota: q, requested: s3cr3t"}, "it exceeds the quota q", False),
        ({"message": "s3cr3t", "code": 403}, "the API server refuses it (403 Forbidden)", False),
    ],
)
def test_a_refusal_is_explained(status, text, by_the_spec):
    refusal = refusals.explain(status)
    assert (refusal.text, refusal.by_the_spec) == (text, by_the_spec)


VALID = (
    "a",
    "a:1",
    "a/b_c__d-e.f:V_1.x",
    "localhost:5000/a",
    "Host/a",
    "[::1]:5000/a",
    f"r.example/a:1@sha256:{'0' * 64}",
)
INVALID = (
    "${IMAGE}",
    "A",
    "r.example/A",
    "a:",
    "a b",
    "a//b",
    "a:-1",
    "a@sha256:0",
    "https://r.example/a",
    "a:é",
    "a\n",
)


@pytest.mark.parametrize("image", VALID + INVALID)
def test_an_image_must_be_a_reference(image):
    pod = {"spec": {"initContainers": [{"name": "first", "image": image}]}}
    assert bool(refusals.invalid_image(pod)) == (image in INVALID)
