"""The model card that lies beside an adapter."""

import json

from huggingface_hub import ModelCardData

from autocaption_dagster.models.pins import PinnedModel
from autocaption_dagster.store.tables import Row

_CARD = """\
---
{front}
---

# A video captioner trained by AutoCaption

A LoRA adapter for the language model of a video model. Load it with peft's `PeftModel`, and ask it
as it was asked in training. The base model's licence applies.

Its captions were written and checked by models, and it can state things that are not in a video.
The margin and accuracy are from its own training pairs, so they are no proof of better captions.

## Training

```json
{training}
```

## Lineage

What it was first trained from. Another threshold with the same examples shares this adapter.

```json
{lineage}
```
"""


def model_card(
    spec: PinnedModel, row: Row, prompt: str, audit: Row, settings: Row, sources: list[Row]
) -> str:
    front = ModelCardData(
        base_model=None if spec.folder else spec.source,
        library_name="peft",
        pipeline_tag="video-text-to-text",
        tags=["autocaption", "lora"],
    )
    training = {name: value for name, value in row.items() if not name.startswith("curve_")}
    training |= {"first_prompt": prompt, "audit_of_the_pairs": audit or None, "settings": settings}
    return _CARD.format(
        front=front.to_yaml(),
        training=json.dumps(training, indent=2),
        lineage=json.dumps(sources, indent=2),
    )
