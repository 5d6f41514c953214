"""The model card: the manifest, for people."""

import re
from typing import Any

from exporters.arithmetic import EFFICIENTNET_V2_B0


def model_card(manifest: dict[str, Any]) -> str:
    model, audit, size = manifest["model"], manifest["audit"], manifest["input"]
    figures = [f"- {name}: {figure}" for name, figure in audit["in_words"].items()]
    lines = [
        f"# Pest model {model['id']}",
        "",
        f"A {model['kind']} model for {manifest['target']}, trained on {model['at'][:10]} from "
        f"{model['labels']} labels. {cost(manifest)}",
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
        audit["note"] or audit["about"],
        "",
        *figures,
        "",
        "## Use",
        "",
        "Install what `requirements.txt` lists, as its first lines say. Then:",
        "",
        "    python3 build_engine.py    # only where there is TensorRT",
        "    python3 predict.py PHOTOS --out grades.csv",
        "",
        "A photo that is blank, badly exposed, blurred or unlike the project's photos gets the "
        "label `cannot grade`, with the reason under `flag`. The graph alone refuses nothing: "
        "`runtime/screening.py` does, from the photo and the graph's `features`.",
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


def cost(manifest: dict[str, Any]) -> str:
    return (
        f"It takes {manifest['megabytes']} MB and {manifest['multiply_adds'] / 1e9:.2f} billion "
        f"multiply-adds a photo; EfficientNetV2-B0 takes {EFFICIENTNET_V2_B0 / 1e9:.2f} at 224 px."
    )


def _text(name: str) -> str:
    return re.sub(r"([\\`*\[\]<>!&|])", r"\\\1", name)
