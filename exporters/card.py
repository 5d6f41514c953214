"""The model card: the manifest, for people."""

import re
from typing import Any


def model_card(manifest: dict[str, Any]) -> str:
    model, audit, size = manifest["model"], manifest["audit"], manifest["input"]
    figures = [f"- {name}: {figure}" for name, figure in audit["in_words"].items()]
    scored = f"On {audit['photos']} audit photos from {audit['groups']} groups, with 95% intervals:"
    lines = [
        f"# Pest model {model['id']}",
        "",
        f"A {model['kind']} model for {manifest['target']}, trained on {model['at'][:10]} from "
        f"{model['labels']} labels. Trust it only on photos like those it was trained on.",
        "",
        f"## Classes{', in rising severity' if manifest['ordered'] else ''}",
        "",
        *(
            f"{number}. {_text(name)}: {model['labels_by_class'][name]} training labels"
            for number, name in enumerate(manifest["classes"])
        ),
        "",
        "## Accuracy",
        "",
        audit["note"] or scored,
        "",
        *figures,
        "",
        "## Use",
        "",
        "    pip install numpy pillow onnxruntime      # pillow-heif too, for HEIC",
        "    python3 build_engine.py                   # only where there is TensorRT",
        "    python3 predict.py PHOTOS --out grades.csv",
        "",
        f"The graph takes `{size['name']}`: batch x {size['height']} x {size['width']} x RGB, "
        f"float32 from 0 to 255. {size['preprocessing']}",
        "",
        "The label is `argmax(probabilities @ decision_rule)`, with the rule in `manifest.json`. "
        "It need not be the likeliest class.",
        "",
        *(f"- {note}" for note in manifest["notes"]),
        "",
        f"Preprocessing steps: {', '.join(size['steps']) or 'none'}.",
        f"Backbones: {', '.join(model['backbones'])}.",
        f"Made with {', '.join(map(' '.join, manifest['versions'].items()))}.",
    ]
    return re.sub(r"\n{3,}", "\n\n", "\n".join(lines)) + "\n"


def _text(name: str) -> str:
    return re.sub(r"([\\`*\[\]<>!&|])", r"\\\1", name)
