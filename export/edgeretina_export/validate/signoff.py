"""The gates that need labels, and the record of all that an export checked."""

import hashlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from edgeretina_runtime.bundle.folder import Bundle
from edgeretina_runtime.evaluation.scoring import share
from edgeretina_runtime.evaluation.subjects import Subjects
from edgeretina_runtime.parity.compare import Verdict

FORMAT_VERSION = 1
MIN_POSITIVES = 20  # with fewer, one photo is more than the whole budget


def label_gates(
    reference: Subjects, exported: Subjects, budget: Mapping[str, float]
) -> dict[str, dict[str, Any]]:
    """Each class's sensitivity, and the diseased photos that only the export clears."""
    gates = {}
    for index, name in enumerate(reference.classes):
        if name != "normal":
            before, after = (side.flags[side.labels[:, index] == 1, index] for side in (reference, exported))
            drop = (int(before.sum()) - int(after.sum())) / max(len(before), 1)
            gates[f"sensitivity for {name}"] = {
                "reference": share(before),
                "exported": share(after),
                **_judge("sensitivity_drop", drop, len(before), budget),
            }
    turned = (exported.cleared & ~reference.cleared)[reference.diseased]
    gates["diseased photos that turn into no_finding"] = {
        "exported": share(turned),
        **_judge("newly_cleared", float(np.sum(turned)) / max(len(turned), 1), len(turned), budget),
    }
    return gates


def gate_problems(gates: Mapping[str, Mapping[str, Any]]) -> list[str]:
    return [
        f"{title}: {gate['loss']:.3f} of {gate['positives']} photos, against a budget of {gate['budget']}."
        for title, gate in gates.items()
        if gate["verdict"] == "failed"
    ]


def sign_off(
    bundle: Bundle, verdict: Verdict, gates: Mapping[str, Any], photos: Mapping[str, int]
) -> dict[str, Any]:
    manifest = bundle.manifest
    return {
        "format_version": FORMAT_VERSION,
        "precision": manifest.precision,
        "reference_weights_sha256": {
            name: each["weights_sha256"] for name, each in manifest.training.items()
        },
        "graphs_sha256": {
            graph.file: hashlib.sha256(bundle.files[graph.file]).hexdigest() for graph in manifest.graphs
        },
        "settings": manifest.settings,
        "photos": dict(photos),
        "parity": verdict.to_dict(),
        "label_gates": dict(gates),
    }


def _judge(name: str, loss: float, positives: int, budget: Mapping[str, float]) -> dict[str, Any]:
    verdict = "passed" if loss <= budget[name] else "failed"
    if positives < MIN_POSITIVES:
        verdict = f"too few positives to judge: it takes {MIN_POSITIVES}"
    return {"positives": positives, "loss": loss, "budget": f"{name}={budget[name]:g}", "verdict": verdict}
